"""clinfo and clpeak, which only have to finish, and a short script on PyOpenCL."""

import sys
from functools import partial
from pathlib import Path

from .running import Case, Outcome, Unavailable, execute

PACKAGES = ("clinfo", "clpeak")
SKIPPED_STATUS = 77


def run(name: str, *command: object) -> list[Outcome]:
    done = execute(command or [name])
    if done.status == SKIPPED_STATUS:
        raise Unavailable(done.output)
    return [done.outcome(name)]


def cases(sample: bool) -> list[Case]:
    script = Path(__file__).resolve().parents[1] / "pyopencl_answers.py"
    quick = [
        Case("clinfo", partial(run, "clinfo")),
        Case("pyopencl", partial(run, "pyopencl", sys.executable, script), must_run=False),
    ]
    return quick if sample else [*quick, Case("clpeak", partial(run, "clpeak"))]
