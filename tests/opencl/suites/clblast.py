"""CLBlast's own tests of some of its routines."""

import re
from functools import partial

from .running import Case, Outcome, execute

PACKAGES = ("clblast-tests",)


def run(routine: str) -> list[Outcome]:
    done = execute([f"clblast_test_{routine}", "-q"])
    return [done.outcome(routine, bool(re.search(r"\b[1-9]\d* test\(s\) passed", done.output)))]


def cases(sample: bool) -> list[Case]:
    routines = ("xaxpy",) if sample else ("xaxpy", "xdot", "xgemv", "xgemm")
    return [Case(routine, partial(run, routine)) for routine in routines]
