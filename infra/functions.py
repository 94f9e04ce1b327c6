"""Handing a stack's outputs to Chalice, and running it."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from chalicelib.aws.stack import stage_environment
from chalicelib.core.errors import BadConfig, NotFound
from chalicelib.store.bucket.objects import Bucket

_ROLES = {
    "api_handler": "ApiRole",
    "pull": "PullRole",
    "load": "LoadRole",
    "prepare": "PrepareRole",
    "sweep": "SweepRole",
    "export": "ExportRole",
}
_RECORD_KEY = "config/chalice-deployed.json"


def check_place(root: Path, stage: str, bucket: Bucket) -> None:
    """The bucket's name holds the account and the region, so it shows a wrong profile."""
    before = read_config(root)["stages"].get(stage, {}).get("environment_variables", {}).get("FEEDDOCK_BUCKET")
    if before not in (None, bucket.name):
        hint = "Check AWS_PROFILE and AWS_DEFAULT_REGION, or choose another name for the stage."
        raise BadConfig(f'In .chalice/config.json, the stage "{stage}" is at {before}, not {bucket.name}.', hint)


def configure(root: Path, stage: str, outputs: dict[str, str]) -> None:
    """Write the stage into .chalice/config.json. Whatever else is set there stays."""
    config = read_config(root)
    entry = config["stages"].setdefault(stage, {})
    # CloudWatch knows an API by its name and its stage, and Chalice gives every stage's API the same name.
    entry.update(api_gateway_stage=stage, manage_iam_role=False)
    entry.setdefault("environment_variables", {}).update(stage_environment(stage, outputs))
    for function, role in _ROLES.items():
        entry.setdefault("lambda_functions", {}).setdefault(function, {})["iam_role_arn"] = outputs[role]
    for key, output in (("subnet_ids", "Subnets"), ("security_group_ids", "SecurityGroup")):
        entry[key] = outputs[output].split(",") if output in outputs else []
    write_config(root, config)


def deploy(root: Path, stage: str, bucket: Bucket) -> dict[str, Any]:
    """Run `chalice deploy`, and give its record of the REST API."""
    record = root / f".chalice/deployed/{stage}.json"
    # Without its record, as in a new clone, Chalice would make a second API at another address.
    if not record.exists():
        record.parent.mkdir(exist_ok=True)
        with suppress(NotFound):
            record.write_bytes(b"".join(bucket.read(_RECORD_KEY)))
    command = [sys.executable, "-c", "from chalice.cli import main; raise SystemExit(main())", "deploy"]
    if subprocess.run(
        [*command, "--stage", stage, "--connection-timeout", "300"], cwd=root, stdout=sys.stderr
    ).returncode:
        raise BadConfig("`chalice deploy` failed.", "Mend what it says above, and deploy again.")
    bucket.put(_RECORD_KEY, [record.read_bytes()])
    resources: list[dict[str, Any]] = json.loads(record.read_text())["resources"]
    return next(one for one in resources if one["resource_type"] == "rest_api")


def read_config(root: Path) -> Any:
    return json.loads((root / ".chalice/config.json").read_text())


def write_config(root: Path, config: Any) -> None:
    (root / ".chalice/config.json").write_text(json.dumps(config, indent=2) + "\n")
