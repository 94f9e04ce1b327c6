"""The Lambda zip: Chalice builds it, with bytecode that is made here.

Lambda's file system is read-only, so whatever has no bytecode in the zip is compiled again at every cold start.
Chalice copies vendor/ over the dependencies, and that is where theirs goes. It is checked against the hash of its
source, not the time, so it holds in a zip, and a later plain `chalice deploy` can never run stale code.
"""

import json
import py_compile
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path
from zipfile import ZipFile

import chalice
from chalice.deploy.packager import DependencyBuilder, LambdaDeploymentPackager
from chalice.utils import UI, OSUtils

from chalicelib.core.errors import BadConfig
from infra.project import uv_pip
from infra.requirements import name_in, pinned_names

MOST_BYTES = 45_000_000
"""Lambda takes 50 MB in one request."""
SERVICES = ("s3", "secretsmanager", "sns", "sts")
"""Those that a function calls; STS for an IAM login to MongoDB. botocore's data for the rest is 40% of the zip."""
_OTHER_SERVICE = re.compile(rf"(boto3|botocore)/data/(?!({'|'.join(SERVICES)})/)[^/]+/")
_ENDPOINTS = "botocore/data/endpoints.json"
_CHECKED_HASH = b"\3\0\0\0"
"""The flags in the header of such a file, as PEP 552 gives them."""


def build(root: Path) -> Path:
    """The zip, in the place where `chalice deploy` looks for one that is already built."""
    _write_bytecode(root)
    system = OSUtils()
    packager = LambdaDeploymentPackager(system, DependencyBuilder(system), UI(out=sys.stderr))
    path = Path(packager.create_deployment_package(str(root), "python{}.{}".format(*sys.version_info)))
    _drop_other_services(path)
    try:
        check(path, pinned_names(root))
    except BadConfig:
        path.unlink()  # or Chalice would use it next time
        raise
    for earlier in set(path.parent.glob("*.zip")) - {path}:
        earlier.unlink()
    return path


def check(path: Path, wanted: set[str]) -> None:
    """Chalice only warns of a dependency that it could not package."""
    with ZipFile(path) as package:
        folders = {name.partition("/")[0] for name in package.namelist()}
    packaged = {name_in(folder.partition("-")[0]) for folder in folders if folder.endswith(".dist-info")}
    if missing := sorted(wanted - packaged):
        hint = "In requirements.txt, pin a release that has a manylinux wheel for this Python."
        raise BadConfig(f"These dependencies did not package: {', '.join(missing)}.", hint)
    if (size := path.stat().st_size) > MOST_BYTES:
        hint = "Name what Lambda does not need under laptop-only in pyproject.toml, and run `make requirements`."
        raise BadConfig(f"The zip has {size / 1e6:.1f} MB, and may have {MOST_BYTES / 1e6:.0f}.", hint)


def _drop_other_services(path: Path) -> None:
    smaller = path.with_suffix(".tmp")
    with ZipFile(path) as whole:
        kept = [member for member in whole.infolist() if not _OTHER_SERVICE.match(member.filename)]
        if len(kept) == len(whole.infolist()):
            return
        with ZipFile(smaller, "w") as package:
            for member in kept:
                content = whole.read(member)
                package.writestr(member, _own_endpoints(content) if member.filename == _ENDPOINTS else content)
    smaller.replace(path)


def _own_endpoints(content: bytes) -> bytes:
    """botocore parses this file at each cold start, and all services' endpoints take 1.3 MB."""
    endpoints = json.loads(content)
    for partition in endpoints["partitions"]:
        partition["services"] = {name: one for name, one in partition["services"].items() if name in SERVICES}
    return json.dumps(endpoints).encode()


def _write_bytecode(root: Path) -> None:
    vendor, installed = root / "vendor", Path(chalice.__file__).parent.parent
    with tempfile.TemporaryDirectory() as folder:
        uv_pip("install", "--target", folder, "-r", root / "requirements.txt", python=sys.version_info[:2])
        shutil.rmtree(Path(folder, "bin"), ignore_errors=True)  # scripts, which are no part of the zip
        wanted = {
            *_compile(Path(folder), "**/*.py", vendor),
            *_compile(installed, "chalice/__init__.py", vendor),
            *_compile(installed, "chalice/app.py", vendor),
            *_compile(root, "app.py", vendor),
            # Chalice packages chalicelib/ as it is, with its __pycache__ folders.
            *_compile(root, "chalicelib/**/*.py", root),
        }
    for stale in {*vendor.rglob("*.pyc"), *(root / "chalicelib").rglob("*.pyc")} - wanted:
        stale.unlink()


def _compile(folder: Path, pattern: str, under: Path) -> Iterator[Path]:
    """What is current stays: compiling twice may give other bytes, and Chalice would then build the zip again."""
    for source in folder.glob(pattern):
        name = source.relative_to(folder)
        target = Path(cache_from_source(under / name))
        header = MAGIC_NUMBER + _CHECKED_HASH + source_hash(source.read_bytes())
        if not (target.exists() and target.read_bytes().startswith(header)):
            mode = py_compile.PycInvalidationMode.CHECKED_HASH
            py_compile.compile(str(source), str(target), str(name), invalidation_mode=mode, quiet=1)
        yield target
