"""/openapi.json tells the truth."""

import importlib
import subprocess
import sys

import pytest
import requests
from jsonschema import Draft202012Validator
from msgspec import Struct
from openapi_spec_validator import validate

from chalicelib.handlers.openapi import describe
from chalicelib.handlers.routing import Route
from tests.handlers.test_operations_api import caller, routes


@pytest.fixture
def spec(served):
    return requests.get(f"{served}/openapi.json").json()


def test_it_is_valid_and_has_every_route_under_an_id_of_its_own(spec):
    validate(spec)
    ids = {
        (method.upper(), path): one["operationId"]
        for path in spec["paths"]
        for method, one in spec["paths"][path].items()
    }
    assert set(ids) == set(routes())
    assert len(set(ids.values())) == len(ids)


def test_real_answers_are_as_described(dock, served, spec):
    dock.configure('[feeds.acme]\nexpect_every = "1d"')
    dock.load("ID,Year\n1,1999\n2,2000\n", "--feed", "acme")
    call = caller(served, dock.key("--admin"))
    for method, path, parameters in [
        *(("GET", path, {}) for path in ("/", "/health", "/me", "/feeds", "/fields/{collection}", "/deliveries")),
        *(("GET", "/records/{collection}", {"format": name}) for name in ("json", "jsonl", "csv", "xlsx", "wrong")),
        *(("GET", "/records/{collection}", {"query": sql}) for sql in ("Yaer > 1", "Year >")),
        *(("GET", path, {"page_size": 1}) for path in ("/records/{collection}", "/records/{collection}/csv")),
        *(("GET", f"/deliveries/{{id}}/{what}", {"link": link}) for what in ("issues", "file") for link in (0, 1)),
        *(
            ("GET", f"/{what}/{{collection}}", {"id": 1, "link": link})
            for what in ("record", "history")
            for link in (0, 1)
        ),
        ("POST", "/exports", {}),
        ("POST", "/uploads", {"file": "a.csv"}),
        ("POST", "/deliveries/{id}/undo", {"preview": 1}),
    ]:
        response = call(method, path.format(collection="metadata", id=1), params=parameters, allow_redirects=False)
        responses = spec["paths"][path][method.lower()]["responses"]
        described = responses[str(response.status_code) if response.ok else "default"]
        media_type = response.headers["Content-Type"].partition(";")[0]
        schema = {**described["content"][media_type]["schema"], "components": spec["components"]}
        Draft202012Validator(schema).validate(response.json() if media_type == "application/json" else response.text)
        if "page_size" in parameters:
            assert {"Link", "X-Next-Cursor"} == set(described["headers"]) < set(response.headers)


def test_a_generated_client_fetches_json_and_csv(dock, served, tmp_path, monkeypatch):
    dock.load("ID,Year\n1,1999\n2,2000\n")
    (tmp_path / "openapi.json").write_bytes(requests.get(f"{served}/openapi.json").content)
    (tmp_path / "generator.json").write_text('{"post_hooks": []}')
    options = ["--path", "openapi.json", "--config", "generator.json", "--meta", "none", "--fail-on-warning"]
    subprocess.run([sys.executable, "-m", "openapi_python_client", "generate", *options], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)

    def call(operation, query):
        return importlib.import_module(f"feeddock_client.api.default.{operation}").sync(
            "metadata", client=client, query=query
        )

    with importlib.import_module("feeddock_client").AuthenticatedClient(served, token=dock.key()) as client:
        assert [row.to_dict() for row in call("records", "Year > 1999")] == [{"ID": "2", "Year": 2000}]
        assert call("records_as_csv", "Year > 1999") == "\ufeffID,Year\r\n2,2000\r\n"
        assert call("records", "Yaer > 1999").error.hint == 'Did you mean "Year"?'


def test_a_new_route_is_described_by_its_return_type():
    class Cat(Struct):
        lives: int

    class Dog(Struct):
        name: str

    def pet(call) -> Cat | Dog:
        """A pet."""

    spec = describe([Route("/pet", ["GET"], pet, takes=["colour"])])
    validate(spec)
    answer = spec["paths"]["/pet"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    assert answer == {"anyOf": [{"$ref": f"#/components/schemas/{name}"} for name in ("Cat", "Dog")]}
    assert spec["components"]["schemas"]["Cat"]["properties"] == {"lives": {"type": "integer"}}
