"""The deploy's checks and its less usual turns, none of which needs the zip."""

import json
import re
import uuid
from datetime import date
from zipfile import ZipFile

import pytest
from botocore.stub import Stubber
from click.testing import CliRunner

from chalicelib.aws.stack import find_stack, stage_outputs
from chalicelib.core.errors import BadConfig, Conflict, Unavailable
from chalicelib.flows.operate.sweep import sweep
from chalicelib.handlers.probe import PROBES
from chalicelib.store.bucket.s3 import S3Bucket
from infra import cloudformation, concurrency, deploy, functions, package, preflight, requirements, smoke
from infra.project import ROOT
from tests.deploy.checkout import copy_project


@pytest.fixture
def stage(aws):
    return f"s{uuid.uuid4().hex[:12]}"


def apply(stage, **parameters):
    cloudformation.apply(stage, {"BucketName": f"feeddock-{stage}", **parameters}, print)
    return {one["ParameterKey"]: one["ParameterValue"] for one in find_stack(stage)["Parameters"]}


def refusal(*arguments, **variables):
    result = CliRunner().invoke(deploy.main, arguments, env={"ALLOW_OLD_PYTHON": "yes", "ATLAS_URI": None, **variables})
    assert result.exit_code in (1, 2) and isinstance(result.exception, SystemExit), result.exception
    return result.stderr


def test_a_python_near_its_end_is_warned_of_and_then_refused():
    assert preflight.python_warning((3, 13), date(2027, 1, 2)) is None
    assert "2027-06-30" in preflight.python_warning((3, 11), date(2027, 1, 2))
    with pytest.raises(BadConfig, match="ALLOW_OLD_PYTHON"):
        preflight.python_warning((3, 11), date(2027, 6, 1))
    assert preflight.python_warning((3, 11), date(2027, 7, 1), allow_old=True)


def test_a_python_that_the_dependencies_are_not_ready_for_is_refused_with_one_that_works():
    with pytest.raises(BadConfig, match=r"with Python 3\.15 yet.*PYTHON=python3\.14"):
        preflight.python_warning((3, 15), date(2027, 1, 2))


def test_the_smoke_test_fails_if_only_the_sweep_runs(s3_dock, monkeypatch):
    services = s3_dock.services

    def wait_for(condition, seconds):
        sweep(services)
        return condition()

    monkeypatch.setattr(smoke, "_wait_for", wait_for)
    with pytest.raises(Unavailable, match="did not start the load function"):
        smoke.try_trigger(services.bucket, "load", PROBES)
    assert services.bucket.list("landing/") == []


def test_an_account_with_a_low_quota_gets_the_caps_that_fit(stage, aws, tmp_path):
    apply(stage)
    functions.configure(copy_project(tmp_path), stage, stage_outputs(stage))
    with Stubber(aws("lambda")) as answers:
        answers.add_response("put_function_concurrency", {})
        for _ in range(5):
            answers.add_client_error("put_function_concurrency", "InvalidParameterValueException")
        assert len(concurrency.limit(tmp_path, stage)) == 5
    settings = functions.read_config(tmp_path)["stages"][stage]["lambda_functions"]
    assert [name for name in settings if "reserved_concurrency" in settings[name]] == ["load"]


def test_the_zip_keeps_every_service_that_a_function_calls():
    code = "".join(path.read_text() for path in (ROOT / "chalicelib").rglob("*.py"))
    # Only commands on a laptop look at the stack.
    assert set(re.findall(r'client\("([\w-]+)"\)', code)) - set(package.SERVICES) == {"cloudformation"}


def test_no_credentials_is_told_first(aws):
    aws.cache_clear()
    try:
        assert "aws sso login" in refusal("prod", AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
    finally:
        aws.cache_clear()


def test_a_stage_needs_a_fit_name_and_a_uri(stage):
    assert "make deploy STAGE=prod" in refusal()
    assert "cannot be the name of a stage" in refusal("prod-load")
    assert "Set ATLAS_URI" in refusal(stage)


def test_a_broken_feeds_file_stops_the_deploy_before_any_change(stage, tmp_path, monkeypatch):
    monkeypatch.setattr(deploy, "ROOT", copy_project(tmp_path))
    (tmp_path / "feeds.toml").write_text("")
    (tmp_path / f"feeds.{stage}.toml").write_text("[feeds.acme]\nevry = '1h'")
    assert 'Did you mean "every"?' in refusal(stage, ATLAS_URI="mongodb://127.0.0.1:9/unused")
    assert find_stack(stage) is None


def test_a_zip_that_lacks_a_dependency_or_is_too_large_is_refused(tmp_path, monkeypatch):
    with ZipFile(path := tmp_path / "a.zip", "w") as zipped:
        zipped.writestr("python_calamine-0.12.0.dist-info/METADATA", "")
    package.check(path, {"python-calamine"})
    with pytest.raises(BadConfig, match="did not package: orjson"):
        package.check(path, {"python-calamine", "orjson"})
    monkeypatch.setattr(package, "MOST_BYTES", 10)
    with pytest.raises(BadConfig, match="laptop-only"):
        package.check(path, set())


def test_a_pin_stays_until_pyproject_rules_it_out(tmp_path):
    def pins(wanted):
        project = f'[project]\ndependencies = ["{wanted}", "Click"]\n[tool.feeddock]\nlaptop-only = ["click"]'
        (tmp_path / "pyproject.toml").write_text(project)
        return requirements.pin(tmp_path, "xlrd==2.0.1\nsix==1.16.0\n").splitlines()[1:]

    assert pins("xlrd>=2") == ["xlrd==2.0.1"]
    assert pins("xlrd>=2.0.2,<2.0.3") == ["xlrd==2.0.2"]


def test_a_fixed_address_puts_the_functions_in_the_vpc_and_stays(stage, tmp_path):
    apply(stage, FixedAddress="yes")
    outputs = stage_outputs(stage)
    functions.configure(copy_project(tmp_path), stage, outputs)
    entry = json.loads((tmp_path / ".chalice/config.json").read_text())["stages"][stage]
    assert [one.partition("-")[0] for one in entry["subnet_ids"] + entry["security_group_ids"]] == [
        "subnet",
        "subnet",
        "sg",
    ]
    assert outputs["OutgoingAddress"].count(".") == 3
    with pytest.raises(Conflict, match="while the functions are in it"):
        apply(stage, FixedAddress="no")


def test_stages_share_nothing_and_keep_to_their_account_and_region(stage, tmp_path):
    for name in (stage, f"{stage}b"):
        apply(name)
    assert not set(stage_outputs(stage).values()) & set(stage_outputs(f"{stage}b").values())
    functions.configure(copy_project(tmp_path), stage, stage_outputs(stage))
    functions.check_place(tmp_path, stage, S3Bucket(f"feeddock-{stage}"))
    with pytest.raises(BadConfig, match="AWS_PROFILE"):
        functions.check_place(tmp_path, stage, S3Bucket("elsewhere"))


def test_a_removed_stage_comes_back_with_its_files(stage, aws):
    assert apply(stage)["KeptBucket"] == "no"
    bucket = S3Bucket(f"feeddock-{stage}")
    bucket.put("processed/acme/1/a.csv", [b"kept"])
    aws("cloudformation").delete_stack(StackName=f"feeddock-{stage}")
    assert apply(stage)["KeptBucket"] == "yes"
    assert b"".join(bucket.read("processed/acme/1/a.csv")) == b"kept"
