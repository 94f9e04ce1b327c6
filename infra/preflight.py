"""What commonly goes wrong, found before anything is changed."""

from datetime import date, timedelta

from chalicelib.aws.clients import aws_errors, client
from chalicelib.core.errors import BadConfig

DEPRECATIONS = {
    (3, 11): date(2027, 6, 30),
    (3, 12): date(2028, 10, 31),
    (3, 13): date(2029, 6, 30),
    (3, 14): date(2029, 6, 30),
}
"""When Lambda stops patching each runtime. A month or so later it refuses new functions.

Add a Python here once every pin in requirements.txt has a wheel for it. orjson has none for 3.15.
"""

_WARN_WITHIN = timedelta(days=365)
_REFUSE_WITHIN = timedelta(days=60)


def account() -> str:
    with aws_errors("your credentials"):
        return str(client("sts").get_caller_identity()["Account"])


def python_warning(python: tuple[int, int], today: date, allow_old: bool = False) -> str | None:
    """Chalice gives the functions the Python that it runs on."""
    name, end = "Python {}.{}".format(*python), DEPRECATIONS.get(python)
    hint = "Remove .venv, and deploy with another: make deploy PYTHON=python{}.{} STAGE=...".format(*max(DEPRECATIONS))
    if end is None:
        raise BadConfig(f"feeddock cannot be deployed with {name} yet: its dependencies lack wheels for Lambda.", hint)
    if end - today > _WARN_WITHIN:
        return None
    message = f"Lambda's support of {name} ends on {end}."
    if end - today <= _REFUSE_WITHIN and not allow_old:
        raise BadConfig(message, f"{hint} To go on with this one, add ALLOW_OLD_PYTHON=yes.")
    return f"{message} {hint}"
