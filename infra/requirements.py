"""Pins requirements.txt, which is what Chalice packages, from pyproject.toml."""

import re
import tempfile
import tomllib
from pathlib import Path

import click

from chalicelib.core.errors import BadConfig
from infra.project import ROOT, plain_errors, uv_pip

OLDEST_PYTHON = (3, 11)
_HEADER = "# What Lambda needs, pinned from pyproject.toml by `make requirements`.\n"


def name_in(requirement: str) -> str:
    """The package that a requirement or a .dist-info folder's stem names, in its normal spelling."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def pinned_names(root: Path) -> set[str]:
    lines = (root / "requirements.txt").read_text().splitlines()
    return set(map(name_in, lines)) - {""}


def pin(root: Path, present: str) -> str:
    """The text of requirements.txt. A pin in `present` stays for as long as pyproject.toml allows it."""
    project = tomllib.loads((root / "pyproject.toml").read_text())
    laptop_only = set(map(name_in, project["tool"]["feeddock"]["laptop-only"]))
    wanted = "\n".join(line for line in project["project"]["dependencies"] if name_in(line) not in laptop_only)
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "requirements.txt")
        pins.write_text(present)
        uv_pip("compile", "-", "--no-header", "--no-annotate", "-o", pins, python=OLDEST_PYTHON, given=wanted)
        return _HEADER + pins.read_text()


@click.command()
@click.option("--check", is_flag=True, help="Change nothing; fail if the file does not follow from pyproject.toml.")
@click.option("--upgrade", is_flag=True, help="Move every pin to the newest release.")
def main(check: bool, upgrade: bool) -> None:
    """Pin requirements.txt from pyproject.toml."""
    path = ROOT / "requirements.txt"
    present = path.read_text() if path.exists() else ""
    with plain_errors():
        pinned = pin(ROOT, "" if upgrade else present)
        if not check:
            path.write_text(pinned)
        elif pinned != present:
            differing = ", ".join(sorted({*pinned.splitlines()} ^ {*present.splitlines()}))
            raise BadConfig(
                f"requirements.txt is out of step with pyproject.toml: {differing}.", "Run `make requirements`."
            )


if __name__ == "__main__":
    main()
