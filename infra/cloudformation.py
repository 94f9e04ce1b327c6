"""Creating or updating a stage's stack."""

from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from time import sleep
from typing import Any

from chalicelib.aws.clients import aws_errors, client
from chalicelib.aws.stack import find_stack, stack_name
from chalicelib.core.errors import BadConfig, Conflict, NotFound

TEMPLATE = Path(__file__).with_name("stack.yaml")
_POLL_SECONDS = 5


def apply(stage: str, given: dict[str, str], say: Callable[[str], None]) -> None:
    """A parameter that is not given keeps its value."""
    name, stacks = stack_name(stage), client("cloudformation")
    found = _settled(stage)
    with aws_errors(f"the stack {name}"):
        if found and found["StackStatus"] == "ROLLBACK_COMPLETE":
            say("Removing the empty stack that a failed first deploy left.")
            stacks.delete_stack(StackName=name)
            found = _settled(stage)
        request = {
            "StackName": name,
            "TemplateBody": TEMPLATE.read_text(),
            "Parameters": _parameters(stage, found, given),
            "Capabilities": ["CAPABILITY_NAMED_IAM"],
            "Tags": [{"Key": "feeddock-stage", "Value": stage}],
        }
        try:
            # If the first attempt fails, its empty bucket goes too.
            stacks.update_stack(**request) if found else stacks.create_stack(**request, RetainExceptOnCreate=True)
        except stacks.exceptions.ClientError as error:
            reason = error.response["Error"].get("Message", "")
            if "No updates" in reason:
                return
            raise BadConfig(f"CloudFormation refused the stack {name}: {reason}") from None
        if (_settled(stage) or {}).get("StackStatus") not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
            raise BadConfig(f"The stack {name} failed. {_failures(name)}", "Mend that, and deploy again.")


def _parameters(stage: str, found: dict[str, Any] | None, given: dict[str, str]) -> list[dict[str, str]]:
    if found:
        before = {parameter["ParameterKey"]: parameter["ParameterValue"] for parameter in found["Parameters"]}
    else:
        before = {"Stage": stage, "KeptBucket": "yes" if _bucket_exists(given["BucketName"]) else "no"}
    if (before.get("FixedAddress"), given.get("FixedAddress")) == ("yes", "no"):
        hint = "Remove the stage as docs/deploy.md says, which keeps its data, and deploy it again."
        raise Conflict("The VPC cannot be deleted while the functions are in it.", hint)
    return [{"ParameterKey": key, "ParameterValue": value} for key, value in {**before, **given}.items()]


def _bucket_exists(name: str) -> bool:
    """The name is easy to guess, so another account's bucket must not pass for ours."""
    try:
        with aws_errors(f"the bucket {name}"):
            client("s3").head_bucket(Bucket=name, ExpectedBucketOwner=client("sts").get_caller_identity()["Account"])
    except NotFound:
        return False
    return True


def _settled(stage: str) -> dict[str, Any] | None:
    while (found := find_stack(stage)) and found["StackStatus"].endswith("_IN_PROGRESS"):
        sleep(_POLL_SECONDS)
    return found


def _failures(name: str) -> str:
    newest_first = client("cloudformation").describe_stack_events(StackName=name)["StackEvents"]
    this_run = takewhile(lambda event: event.get("ResourceStatusReason") != "User Initiated", newest_first)
    reasons = [
        f"{event['LogicalResourceId']}: {reason}"
        for event in this_run
        if event["ResourceStatus"].endswith("_FAILED")
        and "cancelled" not in (reason := event.get("ResourceStatusReason", ""))
    ]
    return " ".join(reversed(reasons))
