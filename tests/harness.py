"""What the tests in Python share. CMake gives them their paths in the environment."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TEST_BUILD", SOURCE / "build/release"))
QUOIN = BUILD / "bin/quoin"
CC = os.environ.get("TEST_CC", "cc")
SKIPPED = 77


class Case(unittest.TestCase):
    """A test with a scratch folder of its own, in which its commands run."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def call(
        self, *words: str | Path, status: int = 0, **environment: str
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command that must exit with the status."""
        done = subprocess.run(
            words,
            cwd=self.folder,
            env={**os.environ, **environment},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        self.assertEqual(done.returncode, status, f"{words}\n{done.stdout}{done.stderr}")
        return done

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def assert_mentions(self, text: str, *parts: str) -> None:
        for part in parts:
            self.assertIn(part, text)


def main() -> None:
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    whole = [test for test, _ in result.skipped if not hasattr(test, "test_case")]
    sys.exit(SKIPPED if len(whole) == result.testsRun else 0)
