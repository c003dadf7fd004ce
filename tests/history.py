"""The releases of install/releases.txt, which tests take from git's history."""

from __future__ import annotations

import shutil
import subprocess

from harness import SOURCE

LINES = (SOURCE / "tests/install/releases.txt").read_text().splitlines()
RELEASES = dict(line.split() for line in LINES if not line.startswith("#"))


def missing_history() -> str | None:
    if not shutil.which("git"):
        return "git is not installed"
    for version, commit in RELEASES.items():
        command = ["git", "-C", str(SOURCE), "cat-file", "-t", commit]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            return f"needs a git clone with the history of {version}: {done.stderr.strip()}"
    return None
