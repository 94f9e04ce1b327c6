"""What a person does in the console."""

from tests.support.dock import csv_bytes

_DRAGGED = """([name, text]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], name));
    return transfer;
}"""


def titles(year, count=20):
    return csv_bytes(["ID", "Title", "Release Year"], *([n, f"Film {n}", year] for n in range(count)))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value.path()


def choose(page, path):
    page.locator("input[type=file]").set_input_files(path)


def drop(target, name, text):
    target.dispatch_event("drop", {"dataTransfer": target.page.evaluate_handle(_DRAGGED, [name, text])})


def return_to_tab(page):
    """A view that keeps itself up to date does so at once."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
