"""PyOpenCL's own test suite. A test may fail only if it fails in the same way on PoCL."""

import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from .running import KEPT, QUOIN, Case, Driver, Outcome, Result, Unavailable, execute, pocl

PACKAGES = ()
VERSION = "2026.1.5"
FOLDER = KEPT / f"pyopencl-{VERSION}"
PYTHON = FOLDER / "venv/bin/python"
TESTS = FOLDER / f"pyopencl-{VERSION}/test"
FILES = ("wrapper", "enqueue_copy", "arrays_in_structs", "clmath", "clrandom", "array", "algorithm")
TIME_LIMIT_S = 7200

# The tests leave some checks out for PoCL, which they know by its vendor. Hiding that makes both
# drivers run the same lines.
PYTEST = "import pyopencl, pytest; pyopencl.Platform.vendor = ''; exit(pytest.main())"

installing = threading.Lock()


def install() -> None:
    """The tests are only in the source package. They run on the wheel of the same version."""
    pip = [PYTHON, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    package = f"pyopencl=={VERSION}"
    steps: list[list[object]] = [
        [sys.executable, "-m", "venv", FOLDER / "venv"],
        [*pip, "install", package, "mako", "pytest", "scipy"],
        [*pip, "download", "--no-deps", "--no-binary=pyopencl", "--dest", FOLDER, package],
    ]
    for step in steps:
        done = execute(step, {})
        if done.status:
            raise Unavailable(f"cannot get PyOpenCL's tests: {done.output[-500:]}")
    shutil.unpack_archive(FOLDER / f"pyopencl-{VERSION}.tar.gz", FOLDER)


def outcome_of(file: str, test: ElementTree.Element) -> Outcome:
    """A test's name has its device in it, which is left out here."""
    name = f"{file}::" + re.sub(
        r"<context factory for .*?>>|<pyopencl\..*?>", "", test.get("name", "")
    )
    for tag, result in (
        ("failure", Result.FAILED),
        ("error", Result.FAILED),
        ("skipped", Result.SKIPPED),
    ):
        found = test.find(tag)
        if found is not None:
            return Outcome(name, result, found.get("message", ""))
    return Outcome(name, Result.PASSED)


def attempt(file: str, targets: Sequence[str], driver: Driver) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        pytest = [PYTHON, "-c", PYTEST, "-v", "-p", "no:cacheprovider", f"--junitxml={report}"]
        paths = (TESTS / target for target in targets)
        done = execute([*pytest, *paths], {**driver, "PYOPENCL_TEST": "0:0"}, TIME_LIMIT_S)
        if done.status not in (0, 1) or not report.exists():
            return [Outcome(file, Result.FAILED, done.output)]
        return [outcome_of(file, test) for test in ElementTree.parse(report).iter("testcase")]


def run(file: str) -> list[Outcome]:
    with installing:
        if not TESTS.exists():
            install()
    ours = attempt(file, [file], QUOIN)
    failed = {it.name for it in ours if it.result is Result.FAILED} - {file}
    if not failed:
        return ours
    theirs = attempt(file, sorted({name.partition("[")[0] for name in failed}), pocl())
    shared = [it for it in theirs if it.result is Result.FAILED]
    return [replace(it, result=Result.SHARED) if it in shared else it for it in ours]


def cases(sample: bool) -> list[Case]:
    return [Case(f"test_{name}.py", partial(run, f"test_{name}.py")) for name in FILES]
