"""piglit's tests of the host API, and of programs."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from .running import QUOIN, Case, Driver, Outcome, Result, execute, judged

PACKAGES = ("piglit",)
FOLDERS = ("tests/cl/program/build", "tests/cl/program/execute", "generated_tests/cl")
SAMPLE = Path(__file__).with_name("piglit-sample.txt")
ROOT = Path(
    os.environ.get("PIGLIT_DIR") or next(Path("/usr/lib").glob("*/piglit"), "/usr/lib/piglit")
).resolve()
TESTER = "bin/cl-program-tester"

# These pass on PoCL, but ask for more than OpenCL promises.
BEYOND_THE_SPECIFICATION = {
    "amdgcn-f32-inline-immediates.cl": "it needs -cl-denorms-are-zero to flush, which is optional",
    "atomic_int64_cmpxchg-local.cl": "it uses 16 bytes of a local argument that is given 8",
}


def attempt(name: str, driver: Driver) -> Outcome:
    """The name is a program of piglit's, or a file for its tester."""
    tester = [] if name.startswith("bin/") else [ROOT / TESTER]
    output = execute([*tester, ROOT / name], driver).output
    said = re.findall(r'PIGLIT: \{"result": "(\w+)"', output)
    results = {"pass": Result.PASSED, "skip": Result.SKIPPED}
    return Outcome(name, results.get(said[-1] if said else "", Result.FAILED), output)


def must_pass(name: str) -> list[Outcome]:
    outcome = attempt(name, QUOIN)
    return [replace(outcome, result=Result.FAILED) if outcome.result is Result.SKIPPED else outcome]


def run(name: str) -> list[Outcome]:
    reason = BEYOND_THE_SPECIFICATION.get(Path(name).name)
    return [Outcome(name, Result.SKIPPED, reason)] if reason else judged(partial(attempt, name))


def listed_cases(listing: Path) -> list[Case]:
    return [Case(name, partial(must_pass, name)) for name in listing.read_text().split()]


def cases(sample: bool) -> list[Case]:
    if sample:
        return listed_cases(SAMPLE)
    files = [it for kind in ("api", "custom", "program") for it in ROOT.glob(f"bin/cl-{kind}-*")]
    files += (
        file
        for folder in FOLDERS
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".cl", ".program_test") and b"[config]" in file.read_bytes()
    )
    names = sorted({str(file.relative_to(ROOT)) for file in files} - {TESTER})
    # Where piglit is absent, its tester stands for it and is reported.
    return [Case(name, partial(run, name)) for name in names or [TESTER]]
