"""hashcat: each mode passes its self-test, and then finds the password of its example hash."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path

from .running import Case, Outcome, execute

PACKAGES = ("hashcat",)
MODES = (0, 1400, 1730, 3200, 17200)

# Any type of device, but no CUDA of hashcat's own.
OPTIONS = ("--force", "--opencl-device-types=1,2", "--backend-ignore-cuda", "--backend-ignore-hip")
OPTIONS_FOR_ONE_RUN = ("--potfile-disable", "--restore-disable", "--logfile-disable")


def run(mode: int) -> list[Outcome]:
    name = f"mode {mode}"
    # Runs that share a session's name refuse to run at the same time.
    hashcat = ["hashcat", "-m", mode, f"--session=quoin-{os.getpid()}-{mode}"]
    described = execute([*hashcat, "--hash-info", "--machine-readable", "--quiet"])
    if described.status:
        return [described.outcome(name)]
    example = json.loads(described.output)[str(mode)]
    with tempfile.TemporaryDirectory() as folder:
        words = Path(folder, "words")
        words.write_text(f"wrong\n{example['example_pass']}\nalso wrong\n")
        done = execute([*hashcat, *OPTIONS, *OPTIONS_FOR_ONE_RUN, example["example_hash"], words])
    # A device that fails the self-test only draws a warning.
    is_tested = "Finished self-test" in done.output and "self-test failed" not in done.output
    return [done.outcome(name, is_tested and f":{example['example_pass']}\n" in done.output)]


def cases(sample: bool) -> list[Case]:
    return [Case(f"mode {mode}", partial(run, mode)) for mode in MODES]
