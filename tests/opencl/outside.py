"""Runs other projects' tests and programs against the OpenCL driver that the loader finds."""

import argparse
import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from suites import clblast, darktable, ffmpeg, hashcat, piglit, pyopencl, tools
from suites.running import Case, Outcome, Result, Unavailable

# The quick ones come first.
SUITES = {
    "tools": tools,
    "ffmpeg": ffmpeg,
    "clblast": clblast,
    "piglit": piglit,
    "darktable": darktable,
    "hashcat": hashcat,
    "pyopencl": pyopencl,
}
SAMPLED = ("piglit", "clblast", "tools")


def show(outcome: Outcome) -> None:
    lines = [line for line in outcome.output.splitlines() if line.strip()]
    relevant = [line for line in lines if re.search("rror|ail|xpect|requires|kip", line)]
    shown = (relevant or lines)[: 6 if outcome.result is Result.FAILED else 1]
    heading = f"{outcome.result.value}: {outcome.name}"
    print("\n    ".join([heading, *(line[:200] for line in shown)]), flush=True)


def run(case: Case) -> list[Outcome]:
    try:
        outcomes = case.run()
    except Unavailable as reason:
        result = Result.FAILED if case.must_run else Result.SKIPPED
        outcomes = [Outcome(case.name, result, str(reason))]
    for outcome in outcomes:
        if outcome.result is not Result.PASSED:
            show(outcome)
    return outcomes


def chosen_cases(suite: str, options: argparse.Namespace) -> list[Case]:
    if suite == "piglit" and options.list:
        cases = piglit.listed_cases(options.list)
    else:
        cases = SUITES[suite].cases(options.sample)
    return [case for case in cases if re.search(options.match, case.name)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--sample", action="store_true", help="a fixed, quick part")
    parser.add_argument("--list", type=Path, help="piglit's files to run; none of them may skip")
    parser.add_argument("--only", action="append", choices=SUITES, help="a suite to run")
    parser.add_argument("--match", default="", help="a pattern that the cases' names contain")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--packages", action="store_true", help="only name Debian's packages")
    options = parser.parse_args()

    names = options.only or (SAMPLED if options.sample else list(SUITES))
    if options.packages:
        judge = [] if options.sample else ["pocl-opencl-icd"]
        print(*judge, *(package for name in names for package in SUITES[name].PACKAGES))
        return 0

    with ThreadPoolExecutor(options.jobs) as pool:
        started = {name: pool.map(run, chosen_cases(name, options)) for name in names}
        totals = {
            name: Counter(outcome.result for outcomes in runs for outcome in outcomes)
            for name, runs in started.items()
        }

    for name, counts in totals.items():
        print(f"{name}:", ", ".join(f"{counts[result]} {result.value}" for result in Result))
    total = sum(totals.values(), Counter[Result]())
    return 1 if total[Result.FAILED] or not total[Result.PASSED] else 0


if __name__ == "__main__":
    sys.exit(main())
