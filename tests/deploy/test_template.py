"""What moto does not make of the stack is checked in the template itself."""

import json
import re

import pytest
from cfnlint.api import lint
from cfnlint.decode import cfn_yaml

from infra.cloudformation import TEMPLATE
from infra.project import ROOT

RESOURCES = cfn_yaml.loads(TEMPLATE.read_text())["Resources"]
BUCKET = RESOURCES["Bucket"]["Properties"]


def of_type(kind):
    return [resource["Properties"] for resource in RESOURCES.values() if resource["Type"] == kind]


def test_cfn_lint_is_clean_and_the_template_fits_in_a_request():
    assert lint(TEMPLATE.read_text()) == []
    assert TEMPLATE.stat().st_size < 51_200


def test_the_bucket_is_private_encrypted_versioned_and_tls_only():
    assert list(BUCKET["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert BUCKET["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert BUCKET["VersioningConfiguration"] == {"Status": "Enabled"}
    [rule] = RESOURCES["BucketPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    assert (rule["Effect"], rule["Action"], rule["Condition"]) == (
        "Deny",
        "s3:*",
        {"Bool": {"aws:SecureTransport": "false"}},
    )


@pytest.mark.parametrize("name", ["Bucket", "BucketPolicy"])
def test_the_bucket_outlives_the_stack(name):
    assert RESOURCES[name]["DeletionPolicy"] == RESOURCES[name]["UpdateReplacePolicy"] == "Retain"


def test_only_what_is_temporary_expires_and_archives_stay_readable():
    rules = BUCKET["LifecycleConfiguration"]["Rules"]
    temporary = {"exports/", "export-requests/", "prepare-requests/", "uploads/", "outages/"}
    for key in ("ExpirationInDays", "NoncurrentVersionExpiration"):
        assert {rule.get("Prefix") for rule in rules if key in rule} == temporary
    moved = {rule["Prefix"]: step["StorageClass"] for rule in rules for step in rule.get("Transitions", ())}
    assert moved == {"processed/": "GLACIER_IR", "failed/": "GLACIER_IR"}


def rights():
    own = [policy for role in of_type("AWS::IAM::Role") for policy in role["Policies"]]
    policies = own + of_type("AWS::IAM::Policy")
    return [rule for policy in policies for rule in policy["PolicyDocument"]["Statement"] if rule["Effect"] == "Allow"]


@pytest.mark.parametrize("prefix", ["landing", "exports", "processed", "failed", "held"])
def test_whoever_writes_large_objects_can_abort_them(prefix):
    writes = [rule for rule in rights() if "s3:PutObject" in rule["Action"] and f"/{prefix}/" in str(rule["Resource"])]
    assert writes
    assert all("s3:AbortMultipartUpload" in rule["Action"] for rule in writes)


def test_every_right_names_its_actions_and_resources():
    rules = rights()
    assert not [rule for rule in rules if "*" in str(rule["Action"])]
    assert [rule["Sid"] for rule in rules if rule["Resource"] == "*"] == ["LambdaJoinsTheVpc"]


def test_alarms_and_the_dashboard_watch_metrics_that_are_published():
    published = set(re.findall(r"\b([A-Z]\w+)=", (ROOT / "chalicelib/handlers/events.py").read_text()))
    alarms = of_type("AWS::CloudWatch::Alarm")
    widgets = json.loads(RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])["widgets"]
    watched = [(alarm["Namespace"], alarm["MetricName"]) for alarm in alarms]
    watched += [metric[:2] for widget in widgets for metric in widget["properties"]["metrics"]]
    assert {name for namespace, name in watched if namespace == "feeddock"} == published
    assert all(alarm["AlarmActions"] == [{"Ref": "Alerts"}] for alarm in alarms)
    assert RESOURCES["SweepStopped"]["Properties"]["TreatMissingData"] == "breaching"
