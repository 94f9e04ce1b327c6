"""A deployed stage, as its CloudFormation stack describes it."""

import re
from typing import Any

from chalicelib.aws.clients import aws_errors, client
from chalicelib.core.errors import BadConfig

FEEDS_KEY = "config/feeds.toml"


def stack_name(stage: str) -> str:
    # With a "-", the API of the stage "prod-load" would have the name of the stage prod's load function.
    if not re.fullmatch(r"[a-z][a-z0-9]{0,19}", stage):
        hint = "Use up to 20 small letters and digits, starting with a letter."
        raise BadConfig(f'"{stage}" cannot be the name of a stage.', hint)
    return f"feeddock-{stage}"


def find_stack(stage: str) -> dict[str, Any] | None:
    name = stack_name(stage)
    with aws_errors(f"the stack {name}"):
        stacks = client("cloudformation")
        try:
            found: dict[str, Any] = stacks.describe_stacks(StackName=name)["Stacks"][0]
        except stacks.exceptions.ClientError as error:
            if "does not exist" in str(error):
                return None
            raise
    return found


def stage_outputs(stage: str) -> dict[str, str]:
    outputs = (find_stack(stage) or {}).get("Outputs")
    if not outputs:
        hint = f"Check AWS_PROFILE and AWS_DEFAULT_REGION, or run `make deploy STAGE={stage}`."
        raise BadConfig(f'There is no stage "{stage}" in {region()}.', hint)
    return {output["OutputKey"]: output["OutputValue"] for output in outputs}


def stage_environment(stage: str, outputs: dict[str, str]) -> dict[str, str]:
    """The settings of the stage's functions, which point a laptop at it too."""
    return {
        "FEEDDOCK_STAGE": stage,
        "FEEDDOCK_BUCKET": f"s3://{outputs['BucketName']}",
        "FEEDDOCK_CONFIG": f"s3://{outputs['BucketName']}/{FEEDS_KEY}",
        "FEEDDOCK_MONGODB_URI": f"secret:{outputs['MongoDbSecret']}",
        "FEEDDOCK_ALERT_TOPIC": outputs["AlertTopic"],
    }


def region() -> str:
    with aws_errors("the region"):
        return str(client("cloudformation").meta.region_name)
