"""The Lambdas of app.py with real events: from FTP through S3 and MongoDB to the HTTP route."""

import io
import json
import runpy
import uuid
from pathlib import Path

import pytest
import xlwt
from chalice.test import Client

from tests.support.servers import ftp_partner

NAME = "Фильмы + сериалы 2024.xls"


def workbook(*rows):
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Movies")
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            sheet.write(y, x, value)
    book.save(content)
    return content.getvalue()


@pytest.fixture
def client(s3_dock):
    with Client(
        runpy.run_path(str(Path(__file__).parent.parent / "app.py"))["app"], project_dir=str(s3_dock.folder)
    ) as client:
        yield client


@pytest.fixture
def s3_events(aws, s3_bucket):
    """Gives the events that S3 has sent about landing/ since the last call."""
    queue = aws("sqs").create_queue(QueueName=uuid.uuid4().hex)["QueueUrl"]
    arn = aws("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    rule = {
        "QueueArn": arn,
        "Events": ["s3:ObjectCreated:*"],
        "Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": "landing/"}]}},
    }
    aws("s3").put_bucket_notification_configuration(
        Bucket=s3_bucket, NotificationConfiguration={"QueueConfigurations": [rule]}
    )

    def take():
        found = aws("sqs").receive_message(QueueUrl=queue, MaxNumberOfMessages=10, VisibilityTimeout=600)
        return [body for message in found.get("Messages", []) if "Records" in (body := json.loads(message["Body"]))]

    return take


def on_schedule(client, function):
    client.lambda_.invoke(function, client.events.generate_cw_event("aws.events", "Scheduled Event", {}, []))


def test_partners_files_become_answers(s3_dock, client, s3_events, tmp_path, capfd):
    with ftp_partner(tmp_path / "partner") as partner:
        s3_dock.configure(partner.feed(files="*.xls", every="0s"))
        on_schedule(client, "pull")
        assert s3_events() == []

        partner.put(NAME, workbook(["ID", "Title", "Year"], [1, "Маяк", 1999], [2, "Harbor", 2004]), age=300)
        partner.put("technical.XLS", workbook(["id", "Codec"], [2, "AV1"], ["", "HEVC"]), age=200)
        partner.put("broken.xls", workbook(["Title"], ["No ID"]), age=100)
        partner.put("notes.txt", "ID\n3\n")
        for _ in range(2):
            on_schedule(client, "pull")

    events = s3_events()
    assert len(events) == 3
    for event in [*reversed(events), *events]:
        client.lambda_.invoke("load", event)

    headers = {"X-Api-Key": s3_dock.key()}
    assert client.http.get("/records/metadata", headers=headers).json_body == [
        {"ID": "1", "Title": "Маяк", "Year": 1999, "Codec": None},
        {"ID": "2", "Title": "Harbor", "Year": 2004, "Codec": "AV1"},
    ]
    assert client.http.get("/records/metadata?query=SELECT+Title+WHERE+Year+%3E+2000", headers=headers).json_body == [
        {"Title": "Harbor"}
    ]
    refused = client.http.get("/records/metadata?query=Year+%3E+%3E", headers=headers)
    assert (refused.status_code, refused.json_body["error"]["position"]) == (400, 8)
    assert sorted(one.key for one in s3_dock.services.bucket.list("") if not one.key.startswith((".", "ledger/"))) == [
        "failed/acme/3/broken.xls",
        "failed/acme/3/broken.xls.error.txt",
        f"processed/acme/1/{NAME}",
        "processed/acme/2/technical.XLS",
    ]
    printed = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert [
        (line["FilesLoaded"], line["FilesFailed"], line["RowsRejected"]) for line in printed if "FilesLoaded" in line
    ] == [([2], [1], [1])]


def test_a_file_put_straight_into_landing_is_loaded_once_whatever_its_events_do(s3_dock, client, s3_events):
    s3_dock.configure("[feeds.acme]")
    s3_dock.services.bucket.put(f"landing/acme/{NAME}", [workbook(["ID", "Title"], [1, "One"])])
    [event] = s3_events()
    assert NAME not in json.dumps(event, ensure_ascii=False)  # S3 encodes the key
    for _ in range(2):
        client.lambda_.invoke("load", event)

    s3_dock.services.bucket.put(f"landing/acme/{NAME}", [workbook(["ID", "Title"], [1, "Uno"])])
    on_schedule(client, "sweep")  # its event is late
    client.lambda_.invoke("load", *s3_events())

    receipts = s3_dock.json("deliveries")
    assert [(one["file"], one["inserted"], one["updated"]) for one in receipts] == [(NAME, 0, 1), (NAME, 1, 0)]
    assert s3_dock.services.bucket.list("landing/") == []
