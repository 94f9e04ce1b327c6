from urllib.parse import urlsplit

import pytest
import requests

from chalicelib.aws.clients import client
from chalicelib.console.origins import bucket_origins
from chalicelib.store.bucket.s3 import S3Bucket


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1", "ap-east-1", "cn-north-1"])
@pytest.mark.parametrize("bucket", ["films", "films.example"])
def test_the_policy_allows_the_links_that_boto3_signs(monkeypatch, region, bucket):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_DEFAULT_REGION", region)
    monkeypatch.setattr("chalicelib.store.bucket.s3.client", client.__wrapped__)
    link = urlsplit(S3Bucket(bucket).upload_link("key"))
    allowed = [source.rstrip("/") for source in bucket_origins(f"s3://{bucket}", None, region)]
    assert f"https://{link.netloc}{link.path.removesuffix('/key')}" in allowed


def test_one_record_is_fetched_by_the_field_that_is_marked_as_its_id(dock, served):
    dock.load("Title,Code\nAlien,007\n", "--id", "Code")
    key = {"X-Api-Key": dock.key()}
    fields = requests.get(f"{served}/fields/metadata", headers=key).json()
    assert {field["name"]: field["id_part"] for field in fields} == {"Title": None, "Code": 1}
    assert requests.get(f"{served}/record/metadata?id=007", headers=key).json() == {"Title": "Alien", "Code": "007"}
    assert requests.get(f"{served}/record/metadata?id=7", headers=key).status_code == 404
    assert requests.get(f"{served}/record/metadata?id=007").status_code == 401
