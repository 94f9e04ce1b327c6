"""A module run as a process of its own: a new interpreter, since forking is unsafe beside the driver's threads."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE, Popen


@contextmanager
def running(module: str, request: object, stderr: int = DEVNULL) -> Iterator["Popen[bytes]"]:
    """The request is pickled to its stdin. It is ended with the block."""
    command = [sys.executable, "-P", "-m", module]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=stderr, env=environment) as process:
        try:
            assert process.stdin
            with process.stdin as asking:
                pickle.dump(request, asking)
            yield process
        finally:
            process.kill()
