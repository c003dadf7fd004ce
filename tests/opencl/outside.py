"""Runs piglit, CLBlast, clinfo, clpeak and PyOpenCL against the driver that the loader finds."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SUITES = ("piglit", "clblast", "tools")
PIGLIT_FOLDERS = ("tests/cl/program/build", "tests/cl/program/execute", "generated_tests/cl")
SAMPLE = Path(__file__).with_name("piglit-sample.txt")
TIME_LIMIT_S = 1200


@dataclass
class Case:
    suite: str
    name: str
    command: list[str]
    must_run: bool = True  # a skip counts as a failure


def find_piglit() -> Path:
    if "PIGLIT_DIR" in os.environ:
        return Path(os.environ["PIGLIT_DIR"])
    return next(Path("/usr/lib").glob("*/piglit"), Path("/usr/lib/piglit"))


def piglit_cases(listing: Path | None) -> list[Case]:
    root = find_piglit()
    if listing:
        names = listing.read_text().split()
    else:
        files = (file for folder in PIGLIT_FOLDERS for file in (root / folder).rglob("*"))
        names = sorted(
            str(file.relative_to(root))
            for file in files
            if file.suffix in (".cl", ".program_test") and b"[config]" in file.read_bytes()
        )
    tester = str(root / "bin/cl-program-tester")
    return [Case("piglit", name, [tester, str(root / name)], bool(listing)) for name in names]


def clblast_cases(sample: bool) -> list[Case]:
    routines = ("xaxpy",) if sample else ("xaxpy", "xdot", "xgemv", "xgemm")
    return [Case("clblast", name, [f"clblast_test_{name}", "-q"]) for name in routines]


def tool_cases(sample: bool) -> list[Case]:
    script = str(Path(__file__).with_name("pyopencl_answers.py"))
    cases = [
        Case("tools", "clinfo", ["clinfo"]),
        Case("tools", "pyopencl", [sys.executable, script], must_run=False),
    ]
    return cases if sample else [*cases, Case("tools", "clpeak", ["clpeak"])]


def verdict(case: Case, status: int, output: str) -> str:
    if case.suite == "piglit":
        results = re.findall(r'PIGLIT: \{"result": "(\w+)"', output)
        return {"pass": "passed", "skip": "skipped"}.get(results[-1] if results else "", "failed")
    if case.suite == "clblast" and not re.search(r"\b[1-9]\d* test\(s\) passed", output):
        return "failed"
    return {0: "passed", 77: "skipped"}.get(status, "failed")


def run(case: Case) -> str:
    if not shutil.which(case.command[0]):
        result, output = "skipped", f"{case.command[0]} is not installed"
    else:
        try:
            done = subprocess.run(
                case.command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=TIME_LIMIT_S,
                check=False,
            )
            output = done.stdout.decode(errors="replace")
            result = verdict(case, done.returncode, output)
        except subprocess.TimeoutExpired:
            result, output = "failed", f"no end after {TIME_LIMIT_S} s"
    if result == "skipped" and case.must_run:
        result = "failed"
    if result != "passed":
        lines = [line for line in output.splitlines() if line.strip()]
        relevant = [line for line in lines if re.search("rror|ail|xpect|requires|kip", line)]
        shown = (relevant or lines)[: 6 if result == "failed" else 1]
        print("\n    ".join([f"{result}: {case.name}", *(s[:200] for s in shown)]), flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", action="store_true", help="a fixed, quick part")
    parser.add_argument("--list", type=Path, help="piglit's files to run; none of them may skip")
    parser.add_argument("--only", action="append", choices=SUITES, help="a suite to run")
    parser.add_argument("--match", default="", help="a pattern that the cases' names contain")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    cases = [
        *piglit_cases(options.list or (SAMPLE if options.sample else None)),
        *clblast_cases(options.sample),
        *tool_cases(options.sample),
    ]
    suites = options.only or SUITES
    cases = [case for case in cases if case.suite in suites and re.search(options.match, case.name)]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(run, cases))

    for suite in suites:
        n = Counter(
            result for case, result in zip(cases, results, strict=True) if case.suite == suite
        )
        print(f"{suite}: {n['passed']} passed, {n['failed']} failed, {n['skipped']} skipped")
    return 1 if "failed" in results or "passed" not in results else 0


if __name__ == "__main__":
    sys.exit(main())
