"""`make deploy` against moto, and then the stage's whole work, from its zip and under its roles."""

import io
import json
import random
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import cache_from_source, source_hash
from pathlib import Path
from urllib.parse import unquote, urlsplit
from zipfile import ZipFile

import openpyxl
import pymongo
import pysequoia
import pytest
import requests
import xlsxwriter
import xlwt
from botocore.exceptions import ClientError

from chalicelib.local.demo.ftp_server import serve_ftp
from tests.deploy.account import BUCKET, FUNCTIONS, STAGE, Account, new_account, object_event
from tests.deploy.checkout import copy_project
from tests.deploy.lambdas import request_event
from tests.support.dock import csv_bytes

pytestmark = pytest.mark.deploy

PASSWORD = "partner's pässword"


@dataclass
class Stage:
    account: Account
    clone: Path
    outbox: Path
    runs: list
    uri: str
    key: str = ""

    def run(self, *command, **variables):
        environment = {**self.account.environment, **variables}
        done = subprocess.run(command, cwd=self.clone, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def deploy(self, **variables):
        command = [sys.executable, "-m", "infra.deploy", STAGE]
        settings = {**self.account.environment, "SMOKE_URL": self.account.url, "ALLOW_OLD_PYTHON": "yes", **variables}
        with subprocess.Popen(
            command, cwd=self.clone, env=settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=0.5)[0]
                    break
                with suppress(self.account.client("s3").exceptions.NoSuchBucket):
                    self.account.send_events()
        assert process.returncode == 0, output
        self.runs.append(output)

    def feeddock(self, *arguments, **variables):
        """A command on a laptop that is pointed at the stage as the docs say."""
        script = 'eval "$("$0" -m chalicelib.cli config env prod)" && exec "$0" -m chalicelib.cli "$@"'
        return self.run("sh", "-c", script, sys.executable, *arguments, **variables).stdout

    def call(self, method, path, expect=200, **options):
        headers = {"X-Api-Key": self.key}
        answer = requests.request(method, self.account.url + path, headers=headers, allow_redirects=False, **options)
        assert answer.status_code == expect, answer.text + self.account.log.read_text()[-3000:]
        return answer.json()

    def title(self, record_id):
        return [row["Title"] for row in self.call("GET", "/records/metadata", params={"query": f"ID = '{record_id}'"})]

    def land(self, key, content):
        self.account.client("s3").put_object(Bucket=BUCKET, Key=f"landing/{key}", Body=content)

    def newest(self):
        return self.call("GET", "/deliveries")[0]

    def act(self, action, delivery):
        queued = self.call("POST", f"/deliveries/{delivery['id']}/{action}", 202)
        self.account.send_events()
        return self.call("GET", f"/deliveries/{queued['id']}")

    def keys(self, prefix):
        listed = self.account.client("s3").list_object_versions(Bucket=BUCKET, Prefix=prefix)
        return [version["Key"] for version in listed.get("Versions", []) + listed.get("DeleteMarkers", [])]

    def follow(self, link, content=None):
        """moto cannot judge a signed link, so the same request is also made with the role that signed it."""
        s3, key = self.account.client("s3", *self.account.roles["api"]), unquote(urlsplit(link).path).split("/", 2)[2]
        assert self.account.roles["api"][0] in link
        if content is None:
            return s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
        return s3.put_object(Bucket=BUCKET, Key=key, Body=content)


@pytest.fixture(scope="module")
def deployed(mongodb_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    (outbox := folder / "outbox").mkdir()
    uri = f"{mongodb_server}/t{uuid.uuid4().hex}"
    with new_account(folder) as account, serve_ftp({"acme": (PASSWORD, outbox)}) as port:
        stage = Stage(account, copy_project(folder / "clone"), outbox, [], uri)
        (stage.clone / "feeds.toml").write_text(f"""
            [feeds.acme]
            url = "ftp://acme@127.0.0.1:{port}/"
            password = "env:ACME_PASSWORD"
            every = 0
            settle = 0
            [feeds.careful]
            hold_above = 0.1
            [feeds.locked]
            collection = "locked"
            pgp_key = "file:locked.asc"
            [feeds.register]
            collection = "companies"
            record = "company"
            id = "number"
        """)
        (stage.clone / "locked.asc").write_text(str(pysequoia.Tsk.generate("locked@example.com")))
        stage.deploy(ATLAS_URI=uri, ACME_PASSWORD=PASSWORD, ALERT_EMAIL="ops@example.com")
        stage.run(Path(sys.executable).with_name("chalice"), "deploy", "--stage", STAGE)
        # The second time as a colleague would: with no secret at hand, and without Chalice's record.
        (stage.clone / ".chalice/deployed/prod.json").unlink()
        with pymongo.MongoClient(uri) as client:
            client.get_default_database()["_feeddock.about"].update_one({}, {"$set": {"format": 1}})
        stage.deploy()
        stage.key = stage.feeddock("keys", "add", "tests", "--admin").strip()
        yield stage
    with pymongo.MongoClient(uri) as client:
        client.drop_database(client.get_default_database())


@pytest.fixture
def stage(deployed):
    with deployed.account.iam_enforced():
        yield deployed


def test_each_deploy_ends_with_the_smoke_test_and_the_address(deployed):
    for output in deployed.runs:
        assert "ok  LIKE '%a%' gives the right rows" in output
        assert f"API:     {deployed.account.url}" in output
        assert PASSWORD not in output and deployed.uri not in output
    assert "Reusing existing deployment package" in deployed.runs[1].partition("Bringing the stack")[0]
    assert "env:ACME_PASSWORD cannot be read here, so its earlier copy stays in use" in deployed.runs[1]


def test_a_deploy_upgrades_the_database_once_its_functions_are_in_place(deployed):
    assert "Upgrading the database" not in deployed.runs[0]
    assert "Upgrading the database" in deployed.runs[1].partition("Running chalice deploy")[2]


def test_the_smoke_test_leaves_nothing(deployed):
    with pymongo.MongoClient(deployed.uri) as client:
        assert not [name for name in client.get_default_database().list_collection_names() if "smoke" in name]
    assert "smoke" not in json.dumps(deployed.call("GET", "/me")) + deployed.feeddock("keys", "list")


def test_an_option_that_is_not_repeated_stays(deployed):
    [stack] = deployed.account.client("cloudformation").describe_stacks()["Stacks"]
    assert {"ParameterKey": "AlertEmail", "ParameterValue": "ops@example.com"} in stack["Parameters"]


def test_pull_and_sweep_run_each_minute(deployed):
    events = deployed.account.client("events")
    schedules = [
        (target["Arn"].rpartition(":")[2], rule["ScheduleExpression"], rule["State"])
        for rule in events.list_rules()["Rules"]
        for target in events.list_targets_by_rule(Rule=rule["Name"])["Targets"]
    ]
    assert sorted(schedules) == [(FUNCTIONS[name], "rate(1 minute)", "ENABLED") for name in ("pull", "sweep")]


def test_the_bucket_triggers_load_prepare_and_export(deployed):
    notifications = deployed.account.client("s3").get_bucket_notification_configuration(Bucket=BUCKET)
    triggers = [
        (one["LambdaFunctionArn"].rpartition(":")[2], one["Filter"]["Key"]["FilterRules"][0]["Value"], one["Events"])
        for one in notifications["LambdaFunctionConfigurations"]
    ]
    created = ["s3:ObjectCreated:*"]
    assert sorted(triggers) == [
        (FUNCTIONS["export"], "export-requests/", created),
        (FUNCTIONS["load"], "landing/", created),
        (FUNCTIONS["prepare"], "prepare-requests/", created),
    ]


def test_there_is_one_api_with_every_route_a_throttle_and_our_errors(deployed):
    gateway = deployed.account.client("apigateway")
    [api] = gateway.get_rest_apis()["items"]
    resources = gateway.get_resources(restApiId=api["id"], limit=500)["items"]
    routes = {(one["path"], method) for one in resources for method in one.get("resourceMethods", ())}
    assert routes == {(path, method) for path, methods in Account.routes.items() for method in methods}
    assert {("/", "GET"), ("/records/{collection}", "POST")} < routes
    unknown = gateway.get_gateway_response(restApiId=api["id"], responseType="MISSING_AUTHENTICATION_TOKEN")
    assert unknown["statusCode"] == "404"
    limits = gateway.get_stage(restApiId=api["id"], stageName=STAGE)["methodSettings"]["*/*"]
    assert (limits["throttlingRateLimit"], limits["throttlingBurstLimit"]) == (50, 100)
    assert json.loads(unknown["responseTemplates"]["application/json"])["error"].keys() == {"code", "message", "hint"}


def test_each_function_has_its_own_role_limits_and_log(deployed):
    settings = {name: deployed.account.settings(name) for name in FUNCTIONS}
    assert {
        name: (one["Role"].rpartition("/")[2], one["MemorySize"], one["Timeout"]) for name, one in settings.items()
    } == {
        "api": ("feeddock-prod-api", 1769, 30),
        "pull": ("feeddock-prod-pull", 1769, 900),
        "load": ("feeddock-prod-load", 3008, 900),
        "prepare": ("feeddock-prod-prepare", 1769, 900),
        "sweep": ("feeddock-prod-sweep", 3008, 900),
        "export": ("feeddock-prod-export", 1769, 900),
    }
    assert len(deployed.account.client("iam").list_roles()["Roles"]) == 6
    logs = {group["logGroupName"] for group in deployed.account.client("logs").describe_log_groups()["logGroups"]}
    assert logs == {f"/aws/lambda/{name}" for name in FUNCTIONS.values()}
    assert deployed.uri not in json.dumps(settings, default=str) + (deployed.clone / ".chalice/config.json").read_text()


def test_every_function_is_capped_also_after_later_deploys(deployed):
    concurrency = deployed.account.client("lambda").get_function_concurrency
    caps = {name: concurrency(FunctionName=full)["ReservedConcurrentExecutions"] for name, full in FUNCTIONS.items()}
    assert caps == {"api": 40, "pull": 6, "load": 10, "prepare": 16, "sweep": 6, "export": 5}


def test_the_zip_is_small_and_its_bytecode_fits_its_source(deployed):
    [path] = deployed.clone.glob(".chalice/deployments/*.zip")
    assert path.stat().st_size < 35_000_000
    with ZipFile(path) as package:
        names = package.namelist()
        assert len(names) == len(set(names))
        for name in ("app.py", "chalice/app.py", "chalicelib/wiring.py", "pymongo/common.py"):
            assert package.read(cache_from_source(name))[8:16] == source_hash(package.read(name))
        aws = json.loads(package.read("botocore/data/endpoints.json"))["partitions"][0]
    services = {name.split("/")[2] for name in names if name.startswith("botocore/data/") and name.count("/") > 2}
    assert services == set(aws["services"]) == {"s3", "secretsmanager", "sns", "sts"}
    assert not {"awscrt", "click", "rich", "rattler", "pyftpdlib"} & {name.partition("/")[0] for name in names}


def test_a_workbook_goes_from_ftp_to_an_answer(stage):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Movies")
    for row, cells in enumerate([("ID", "Title"), (1, "Сталкер"), (2, "Alien")]):
        for column, value in enumerate(cells):
            sheet.write(row, column, value)
    book.save(stage.outbox / "Новые titles+1.xls")
    stage.account.run_on_schedule("pull")
    stage.account.send_events()
    receipt = stage.newest()
    assert (receipt["file"], receipt["status"], receipt["inserted"]) == ("Новые titles+1.xls", "loaded", 2)
    assert stage.title(1) == ["Сталкер"]
    assert stage.keys("landing/") == []
    link = stage.call("GET", f"/deliveries/{receipt['id']}/file", 303)["url"]
    assert stage.follow(link) == (stage.outbox / "Новые titles+1.xls").read_bytes()
    assert PASSWORD not in stage.account.log.read_text()


def test_the_sweep_loads_what_no_event_announced_and_reports_to_its_alarms(stage):
    archive = io.BytesIO()
    with ZipFile(archive, "w") as members:
        members.writestr("a.xml", '<all><company number="7"><name>Acme</name></company></all>')
    stage.land("register/companies.zip", archive.getvalue())
    stage.account.run_on_schedule("sweep")
    assert stage.call("GET", "/records/companies") == [{"number": "7", "name": "Acme"}]
    lines = [json.loads(line) for line in stage.account.log.read_text().splitlines() if '"_aws"' in line]
    [metrics] = next(line for line in lines if line["service"] == "feeddock-prod" and "Sweeps" in line)["_aws"][
        "CloudWatchMetrics"
    ]
    assert (metrics["Namespace"], metrics["Dimensions"]) == ("feeddock", [["service"]])
    assert {"Sweeps", "OldestWaitingSeconds"} <= {metric["Name"] for metric in metrics["Metrics"]}


def test_a_large_file_that_waits_is_read_by_the_prepare_function(stage):
    def companies(numbers):
        noise = random.Random(numbers[0]).randbytes
        return "".join(
            ["<all>", *(f'<company number="{n}"><name>{noise(2000).hex()}</name></company>' for n in numbers), "</all>"]
        )

    stage.land("register/first.xml", companies(range(100, 101)).encode())
    stage.account.send_events()
    stage.land("register/second.xml", companies(range(1000, 1600)).encode())
    stage.land("register/third.xml", companies(range(2000, 2600)).encode())
    hurried = stage.account.cold("load", timeout=0)  # so that it ends after one file
    hurried(object_event("landing/register/second.xml"))
    assert len(stage.keys("prepare-requests/")) == 1
    stage.account.function("prepare")(object_event(stage.keys("prepare-requests/")[0]))
    assert [key for key in stage.keys("staged/") if key.endswith(".part.0")]
    stage.account.send_events()
    assert [one["inserted"] for one in stage.call("GET", "/deliveries")[:2]] == [600, 600]
    assert stage.keys("staged/") + stage.keys("prepare-requests/") == []


def test_a_bad_file_is_archived_alerted_and_retried(stage):
    sqs, sns = stage.account.client("sqs"), stage.account.client("sns")
    inbox = sqs.create_queue(QueueName="inbox")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=inbox, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    sns.subscribe(TopicArn=sns.list_topics()["Topics"][0]["TopicArn"], Protocol="sqs", Endpoint=arn)
    stage.land("acme/bad.csv", b"Name,Year\nAlien,1979\n")
    stage.account.send_events()
    failed = stage.newest()
    assert sorted(stage.keys("failed/")) == [f"failed/acme/{failed['id']}/bad.csv{end}" for end in ("", ".error.txt")]
    [alert] = sqs.receive_message(QueueUrl=inbox)["Messages"]
    assert json.loads(alert["Body"])["Subject"] == "File failed. acme: bad.csv"
    again = stage.act("retry", failed)
    assert (again["status"], again["id"] != failed["id"]) == ("failed", True)


def test_an_upload_is_previewed_confirmed_held_approved_and_undone(stage):
    ids = range(10, 60)
    stage.land("careful/first.csv", csv_bytes(["ID", "Title"], *([number, "Before"] for number in ids)))
    stage.account.send_events()
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["ID", *ids])
        sheet.write_column(0, 1, ["Title", *["After"] * len(ids)])
    upload = stage.call("POST", "/uploads", 201, json={"feed": "careful", "file": "second.xlsx"})
    stage.follow(upload["url"], content.getvalue())
    preview = stage.call("POST", f"/uploads/{upload['id']}/confirm", 202, json={"preview": True})
    stage.account.send_events()
    assert stage.call("GET", f"/previews/{preview['id']}")["result"]["updated"] == 50
    stage.call("POST", f"/uploads/{upload['id']}/confirm", 202)
    stage.account.send_events()
    held = stage.newest()
    assert (held["status"], stage.title(10), stage.keys("uploads/")) == ("held", ["Before"], [])
    assert (stage.act("approve", held)["status"], stage.title(10), stage.keys("held/")) == ("loaded", ["After"], [])
    assert (stage.act("undo", held)["status"], stage.title(10)) == ("undone", ["Before"])


def test_large_answers_go_through_the_bucket_and_are_tidied_away(stage):
    rows = "".join(f"big{number},{'x' * 9000}\n" for number in range(1000))
    stage.land("acme/big.csv", f"ID,Notes\n{rows}".encode())
    stage.account.send_events()
    query = "SELECT ID, Notes WHERE ID LIKE 'big%'"
    link = stage.call("GET", "/records/metadata", 303, params={"query": query})["url"]
    assert len(json.loads(stage.follow(link))) == 1000
    export = stage.call("POST", "/exports", 202, json={"query": query, "format": "jsonl"})
    stage.account.send_events()
    assert stage.follow(stage.call("GET", f"/exports/{export['id']}")["url"]).count(b"\n") == 1000
    for key in ("exports/answers/1-old.json", "uploads/abandoned"):
        stage.account.client("s3").put_object(Bucket=BUCKET, Key=key, Body=b"")
    stage.account.run_on_schedule("sweep")
    assert stage.keys("exports/answers/1-") + stage.keys("uploads/") + stage.keys("export-requests/") == []


@pytest.mark.parametrize(("key", "readers"), [("password", ["pull"]), ("pgp_key", ["load", "prepare", "sweep"])])
def test_a_partner_s_secret_is_read_only_where_it_is_needed(stage, key, readers):
    names = [secret["Name"] for secret in stage.account.client("secretsmanager").list_secrets()["SecretList"]]
    [name] = [name for name in names if name.endswith(f"/{key}")]
    for function, role in stage.account.roles.items():
        secrets = stage.account.client("secretsmanager", *role)
        if function in readers:
            assert secrets.get_secret_value(SecretId=name)["Name"] == name
        else:
            with pytest.raises(ClientError, match="not authorized"):
                secrets.get_secret_value(SecretId=name)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_no_function_can_change_the_feeds_file_or_delete_from_the_archive(stage, function):
    s3 = stage.account.client("s3", *stage.account.roles[function])
    version = stage.account.client("s3").put_object(Bucket=BUCKET, Key="processed/kept", Body=b"")["VersionId"]
    with pytest.raises(ClientError, match="AccessDenied"):
        s3.put_object(Bucket=BUCKET, Key="config/feeds.toml", Body=b"")
    with pytest.raises(ClientError, match="AccessDenied"):
        s3.delete_object(Bucket=BUCKET, Key="processed/kept", VersionId=version)


def test_a_laptop_works_on_the_stage_and_a_first_query_imports_nothing_heavy(stage):
    (stage.clone / "local.csv").write_text("ID,Title\n99,From a laptop\n")
    assert json.loads(stage.feeddock("load", "local.csv", "--json"))[0]["status"] == "loaded"
    assert all(finding["ok"] for finding in json.loads(stage.feeddock("check", "--json")))
    api = stage.account.cold("api")
    reply = api(
        request_event(
            "/records/{collection}", stage.key, {"collection": "metadata"}, query="SELECT Title WHERE ID = 99"
        )
    )
    assert json.loads(reply["body"]) == [{"Title": "From a laptop"}]
    assert not {"aws_lambda_powertools", "boto3", "cryptography", "openpyxl"} & set(api.modules)


def test_an_encrypted_file_is_opened_by_the_load(stage):
    public = pysequoia.Tsk.from_file(str(stage.clone / "locked.asc")).extract_certificate()
    stage.land("locked/titles.pgp", pysequoia.encrypt(b"ID,Note\n1,\n,No ID\n", [public]))
    stage.account.send_events()
    assert stage.call("GET", "/records/locked") == [{"ID": "1", "Note": None}]
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(stage.call, "GET", f"/deliveries/{stage.newest()['id']}/workbook?link=true")
        while not asked.done():
            stage.account.send_events()
    assert "No ID" in str(list(openpyxl.load_workbook(io.BytesIO(stage.follow(asked.result()["url"]))).active.values))


def test_the_zip_holds_all_that_any_protocol_format_or_login_needs(stage):
    script = """if True:
        import importlib, pathlib, sys
        sys.path.insert(0, ".")
        for package in ("sources", "readers", "output"):
            for path in pathlib.Path("chalicelib", package).rglob("*.py"):
                importlib.import_module(".".join(path.with_suffix("").parts))
        import boto3, dns.resolver, pymongo_auth_aws
        for service in ("s3", "secretsmanager", "sns", "sts"):
            boto3.client(service)
    """
    command = [sys.executable, "-I", "-S", "-B", "-c", script]
    subprocess.run(command, cwd=stage.account.unpacked, env=stage.account.environment, check=True)
    assert "<html" in requests.get(stage.account.url + "/").text
