"""How many instances of each function may run at once, which is what bounds the connections to MongoDB."""

from pathlib import Path

from chalicelib.aws.clients import aws_errors, client
from chalicelib.aws.stack import stack_name
from infra.functions import read_config, write_config

INSTANCES = {"load": 10, "prepare": 16, "export": 5, "sweep": 6, "pull": 6, "api_handler": 40}
"""docs/deploy.md works out that these stay under the 500 connections of a small Atlas tier."""


def limit(root: Path, stage: str) -> list[str]:
    """Cap each deployed function that has no cap yet. Gives those that the account has no room to cap.

    A cap goes into .chalice/config.json only once Lambda has taken it: there, one that it refuses fails the deploy.
    """
    config, functions, uncapped = read_config(root), client("lambda"), []
    for function, instances in INSTANCES.items():
        settings = config["stages"][stage]["lambda_functions"][function]
        if "reserved_concurrency" in settings | config["lambda_functions"].get(function, {}):
            continue
        name = stack_name(stage) + ("" if function == "api_handler" else f"-{function}")
        with aws_errors(f"the function {name}"):
            try:
                functions.put_function_concurrency(FunctionName=name, ReservedConcurrentExecutions=instances)
                settings["reserved_concurrency"] = instances
            except functions.exceptions.InvalidParameterValueException:
                uncapped.append(name)
    write_config(root, config)
    return uncapped
