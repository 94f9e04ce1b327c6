"""An application's own page, on another origin than the API's."""

from chalicelib.handlers import sizes

FETCH = """async ([url, key]) => {
  const response = await fetch(url, { headers: { Authorization: `Bearer ${key}` } }).catch(() => null);
  return response && [await response.json(), response.headers.has("Link")];
}"""


def test_a_page_on_a_named_origin_reads_pages_and_large_answers(dock, page, address, monkeypatch):
    dock.load("ID\n1\n2\n")
    url, key = f"{address}/records/metadata", dock.key()
    page.goto(address.replace("127.0.0.1", "localhost") + "/health")
    assert page.evaluate(FETCH, [url, key]) is None
    dock.configure(f'[api]\ncors = ["{page.evaluate("location.origin")}"]')
    assert page.evaluate(FETCH, [f"{url}?page_size=1", key]) == [[{"ID": "1"}], True]
    monkeypatch.setattr(sizes, "INLINE_BYTES", 0)
    assert page.evaluate(FETCH, [url, key]) == [[{"ID": "1"}, {"ID": "2"}], False]
    assert dock.services.bucket.list("exports/")
