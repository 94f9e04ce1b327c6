import pytest
import requests


class Api(requests.Session):
    def __init__(self, address, key):
        super().__init__()
        self.address, self.trust_env = address, False
        self.headers["X-Api-Key"] = key

    def request(self, method, url, **options):
        return super().request(method, self.address + url if url.startswith("/") else url, **options)

    def pages(self, path, **parameters):
        response = self.get(path, params=parameters)
        while True:
            assert response.status_code == 200, response.text
            yield response
            if "next" not in response.links:
                return
            response = self.get(response.links["next"]["url"])


@pytest.fixture
def api(dock, served):
    with Api(served, dock.key()) as session:
        yield session


@pytest.fixture
def cars(dock):
    """A collection that feeddock did not load, and that the API serves."""
    dock.configure("[collections.cars]")
    return dock.services.database["cars"]
