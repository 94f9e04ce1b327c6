"""An AWS account in moto, in which what has been deployed also runs: with its own zip, settings, role and triggers."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import quote_plus
from zipfile import ZipFile

import boto3
import requests

from chalicelib.handlers.api import Api
from chalicelib.local.server import Gateway
from tests.deploy.lambdas import Function

REGION = "eu-west-1"
STAGE = "prod"
BUCKET = f"feeddock-{STAGE}-123456789012-{REGION}"
FUNCTIONS = {name: f"feeddock-{STAGE}-{name}" for name in ("pull", "load", "prepare", "sweep", "export")} | {
    "api": "feeddock-prod"
}
_EVERYTHING = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
_SCHEDULED = dict.fromkeys(
    ("version", "account", "region", "detail", "detail-type", "source", "time", "id", "resources")
)


@contextmanager
def new_account(folder):
    command = [sys.executable, Path(__file__).with_name("strict_moto.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as moto, ExitStack() as cleanup:
        cleanup.callback(moto.kill)
        yield Account(f"http://127.0.0.1:{int(moto.stdout.readline())}", folder, cleanup)


class Account:
    routes = Api().routes

    def __init__(self, endpoint, folder, cleanup):
        self._folder, self._cleanup = folder, cleanup
        self._place = {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": REGION, "AWS_DEFAULT_REGION": REGION}
        self._functions, self._told, self._lock = {}, set(), threading.Lock()
        self.client, self.settings = cache(self.client), cache(self.settings)
        self.log = folder / "lambda.log"
        iam = self.client("iam", "testing", "testing")
        iam.create_user(UserName="admin")
        iam.put_user_policy(UserName="admin", PolicyName="all", PolicyDocument=json.dumps(_EVERYTHING))
        key = iam.create_access_key(UserName="admin")["AccessKey"]
        self._admin = key["AccessKeyId"], key["SecretAccessKey"]
        self.environment = {**os.environ, **self._place, **_credentials(*self._admin)}
        gateway = Gateway(self, stage=STAGE)
        threading.Thread(target=gateway.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(gateway.server_close)
        cleanup.callback(gateway.shutdown)
        self.url = gateway.origin + gateway.prefix

    def __call__(self, event, context):
        return self.function("api")(event)

    def client(self, service, *credentials):
        session = boto3.Session(*(credentials or self._admin), region_name=REGION)
        return session.client(service, endpoint_url=self._place["AWS_ENDPOINT_URL"])

    @contextmanager
    def iam_enforced(self):
        """Every request's signature and rights are checked. moto cannot do that for Lambda's and API Gateway's."""
        assert self.roles  # read while that is still allowed
        self._allow_unchecked(b"0")
        yield
        self._allow_unchecked(b"inf")

    def _allow_unchecked(self, count):
        address = f"{self._place['AWS_ENDPOINT_URL']}/moto-api/reset-auth"
        requests.post(address, data=count, headers={"Content-Type": "text/plain"}).raise_for_status()

    def settings(self, name):
        return self.client("lambda").get_function_configuration(FunctionName=FUNCTIONS[name])

    def role_of(self, name):
        """Credentials as Lambda would give them."""
        given = self.client("sts").assume_role(RoleArn=self.settings(name)["Role"], RoleSessionName=name)["Credentials"]
        return given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"]

    def function(self, name):
        with self._lock:
            if name not in self._functions:
                self._functions[name] = self.cold(name)
            return self._functions[name]

    def cold(self, name, timeout=None):
        settings = self.settings(name)
        environment = {**self._place, **_credentials(*self.roles[name]), **settings["Environment"]["Variables"]}
        log = self._cleanup.enter_context(self.log.open("ab"))
        timeout = settings["Timeout"] if timeout is None else timeout
        function = Function(self.unpacked, settings["Handler"], environment, timeout, log)
        self._cleanup.callback(function.close)
        return function

    @cached_property
    def roles(self):
        return {name: self.role_of(name) for name in FUNCTIONS}

    @cached_property
    def unpacked(self):
        [path] = self._folder.glob("clone/.chalice/deployments/*.zip")
        assert path.stat().st_size == self.settings("api")["CodeSize"]
        with ZipFile(path) as package:
            package.extractall(self._folder / "task")
        return self._folder / "task"

    def run_on_schedule(self, name):
        self.function(name)(_SCHEDULED)

    def send_events(self):
        """Invoke the functions that the bucket's notifications name, once for each new object."""
        s3 = self.client("s3")
        triggers = s3.get_bucket_notification_configuration(Bucket=BUCKET).get("LambdaFunctionConfigurations", [])
        for trigger in triggers:
            [prefix] = trigger["Filter"]["Key"]["FilterRules"]
            for stored in s3.list_object_versions(Bucket=BUCKET, Prefix=prefix["Value"]).get("Versions", []):
                if stored["VersionId"] not in self._told:
                    self._told.add(stored["VersionId"])
                    self.function(trigger["LambdaFunctionArn"].rpartition("-")[2])(object_event(stored["Key"]))


def object_event(key):
    return {"Records": [{"s3": {"bucket": {"name": BUCKET}, "object": {"key": quote_plus(key, "/")}}}]}


def _credentials(*values):
    return dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"), values, strict=False))
