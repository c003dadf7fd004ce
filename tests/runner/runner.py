"""Stands between ctest and each test, so that ctest shows the cases that were skipped.

ctest sees only a program's exit status, and cmocka exits with 0 when cases skip. So this reads
the output too, and keeps a record of each test's skips in the folder RECORDS.

  runner.py run RECORDS AREA NAME COMMAND...   runs a test; it is skipped if all its cases are
  runner.py area RECORDS AREA                  is skipped if a test of the area ran only in part
  runner.py list RECORDS                       prints every skip, with its reason

If QUOIN_TEST_MAY_SKIP is set, a skipped test fails unless its name matches that pattern.

It starts once for each test, so it does without dataclasses and pathlib, which are slow to import.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
import sys

SKIPPED = 77


class Record:
    def __init__(self, name: str = "", area: str = "") -> None:
        self.name, self.area = name, area
        self.passed = self.failed = 0
        self.skips: list[list[str]] = []  # each [case, device, reason]
        self.absent: list[str] = []  # each "device: reason"


def reason_in(text: str) -> str:
    """What follows the last "skipped" that begins a line, or else all of the text, on one line."""
    reason = re.split(r"(?m)^skipped\b(?::|, as)?", text)[-1]
    return " ".join(reason.split()) or "no reason was given"


def read_cmocka(record: Record, output: str) -> None:
    """The fixtures print "On DEVICE" before each device's cases."""
    device, running, said = "", "", ""
    for line in output.splitlines():
        if absent := re.fullmatch(r"On (.+?): (skipped.*)", line):
            record.absent.append(f"{absent[1]}: {reason_in(absent[2])}")
        elif not running and (heading := re.match(r"On ([^(]+)", line)):
            device = heading[1].strip()
        elif not (mark := re.search(r"\[ +(RUN|OK|SKIPPED|FAILED|ERROR) +\] (.*)", line)):
            said += line + "\n"
        elif mark[1] == "RUN":
            running, said = mark[2], ""
        elif mark[1] in ("FAILED", "ERROR"):
            record.failed += 1
        elif mark[2] == running:  # and not the list that ends a group
            if mark[1] == "OK":
                record.passed += 1
            else:
                record.skips.append([running, device, reason_in(said + line[: mark.start()])])
            running = ""
    if running:
        print(f"{record.name} ended in the middle of {running}")
        record.failed += 1


def read_totals(record: Record, output: str) -> None:
    """`quoin selftest` and harness.py print a line for each skip, and end with their totals."""
    if totals := re.search(r"(?m)^(\d+) passed, (\d+) failed, \d+ skipped$", output):
        record.passed += int(totals[1])
        record.failed += int(totals[2])
        for case, reason in re.findall(r"(?m)^  (\S.*?) +skipped: (.+)", output):
            record.skips.append([case, "", reason])


def execute(command: list[str]) -> tuple[int, str]:
    """Passes the output on as it comes, so that a test that hangs leaves it behind."""
    os.environ.pop("CMOCKA_MESSAGE_OUTPUT", None)
    output = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        assert child.stdout
        while chunk := os.read(child.stdout.fileno(), 1 << 16):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            output += chunk
    return child.returncode, output.decode(errors="replace")


def die_of(number: int) -> None:
    """A crash must reach ctest as one: it ignores the status of a test whose output it matches."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # SIGKILL's action cannot be set
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def run(records: str, area: str, name: str, *command: str) -> int:
    status, output = execute(list(command))
    if status < 0:
        die_of(-status)
    record = Record(name, area)
    read_cmocka(record, output)
    read_totals(record, output)
    # cmocka's status is its count of failures, which can be 77, or 256 and so 0.
    if record.failed or status not in (0, SKIPPED):
        return 1 if status in (0, SKIPPED) else status
    if status == SKIPPED and not record.skips:
        record.skips.append(
            ["the other cases" if record.passed else "all cases", "", reason_in(output)]
        )
    is_skipped = record.skips and not record.passed
    if is_skipped and not re.fullmatch(os.environ.get("QUOIN_TEST_MAY_SKIP", ".*"), name):
        print(f"{name} was skipped, and QUOIN_TEST_MAY_SKIP does not allow that")
        return 1
    os.makedirs(records, exist_ok=True)
    with open(f"{records}/{area}.{name}", "w") as file:
        json.dump(vars(record), file)
    return SKIPPED if is_skipped else 0


def load(records: str, prefix: str) -> list[Record]:
    found = []
    for name in sorted(os.listdir(records)) if os.path.isdir(records) else []:
        if name.startswith(prefix):
            found.append(Record())
            with open(f"{records}/{name}") as file:
                vars(found[-1]).update(json.load(file))
    return found


def describe(record: Record) -> None:
    others = f" (other cases that passed: {record.passed})" if record.passed else ""
    print(f"  {record.name}{others}")
    devices: dict[tuple[str, str], list[str]] = {}
    for case, device, reason in record.skips:
        devices.setdefault((case, reason), []).append(device)
    for (case, reason), names in devices.items():
        where = f" [{'; '.join(names)}]" if any(names) else ""
        print(f"    {case}{where}: {reason}")


def check_area(records: str, area: str) -> int:
    partial = [record for record in load(records, f"{area}.") if record.skips and record.passed]
    for record in partial:
        describe(record)
    return SKIPPED if partial else 0


def list_skips(records: str) -> int:
    found = load(records, "")
    if skipping := [record for record in found if record.skips]:
        print("\nSkipped cases:")
        for record in skipping:
            describe(record)
    if absent := {line.partition(":")[0]: line for record in found for line in record.absent}:
        print("\nDevices that were not tested:", *sorted(absent.values()), sep="\n  ")
    return 0


def main(action: str, records: str, *words: str) -> int:
    if action == "run":
        return run(records, *words)
    return check_area(records, *words) if action == "area" else list_skips(records)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
