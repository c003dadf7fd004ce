"""What the suites share: cases, running a program on a driver, and PoCL as the judge."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

BUILD = Path(os.environ.get("BUILD", "build/release")).resolve()
KEPT = BUILD / "outside"  # downloads and kernel caches, for later runs
POCL_ICD = Path("/etc/OpenCL/vendors/pocl.icd")
TIME_LIMIT_S = 1200

# The environment variables that choose an OpenCL driver.
Driver = Mapping[str, str]

QUOIN: Driver = {
    "OCL_ICD_VENDORS": str(BUILD / "opencl/vendors"),
    "QUOIN_CACHE_DIR": os.environ.get("QUOIN_CACHE_DIR", str(KEPT / "quoin-cache")),
}


class Result(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SHARED = "failed on PoCL too"
    SKIPPED = "skipped"


class Unavailable(Exception):
    """Something that a case needs is not installed."""


@dataclass
class Outcome:
    name: str
    result: Result
    output: str = ""


@dataclass
class Case:
    name: str
    run: Callable[[], list[Outcome]]
    must_run: bool = True  # Unavailable is a failure, not a skip


@dataclass
class Finished:
    status: int
    output: str  # both streams

    def outcome(self, name: str, is_right: bool = True) -> Outcome:
        result = Result.PASSED if self.status == 0 and is_right else Result.FAILED
        return Outcome(name, result, self.output or f"exit status {self.status}")


def pocl() -> Driver:
    if not POCL_ICD.exists():
        raise Unavailable("PoCL, which judges this case, is not installed")
    vendors = KEPT / "pocl-vendors"
    vendors.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (vendors / POCL_ICD.name).symlink_to(POCL_ICD)
    return {"OCL_ICD_VENDORS": str(vendors), "POCL_CACHE_DIR": str(KEPT / "pocl-cache")}


def execute(
    command: Sequence[object], driver: Driver = QUOIN, time_limit_s: int = TIME_LIMIT_S
) -> Finished:
    """Runs a program in an empty folder, which is also where it keeps its settings and caches."""
    if not shutil.which(str(command[0])):
        raise Unavailable(f"{command[0]} is not installed")
    with tempfile.TemporaryDirectory() as home:
        homes = {f"XDG_{kind}_HOME": home for kind in ("CACHE", "CONFIG", "DATA")}
        try:
            done = subprocess.run(
                [str(word) for word in command],
                cwd=home,
                env={**os.environ, **homes, **driver},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=time_limit_s,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Finished(1, f"error: no end after {time_limit_s} s")
    output = done.stdout.decode(errors="replace")
    if done.returncode < 0:
        output = f"error: ended by signal {-done.returncode}\n{output}"
    return Finished(done.returncode, output)


def judged(attempt: Callable[[Driver], Outcome]) -> list[Outcome]:
    """Tries Quoin, and after a failure PoCL, to see whether the test itself is at fault."""
    ours = attempt(QUOIN)
    if ours.result is Result.FAILED and attempt(pocl()).result is Result.FAILED:
        return [replace(ours, result=Result.SHARED)]
    return [ours]
