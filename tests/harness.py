"""What the tests in Python share. CMake gives them their paths in the environment."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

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


class Result(unittest.TextTestResult):
    """Knows the cases that passed. One whose other subtests were skipped is among them."""

    passed: frozenset[str] = frozenset()

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passed |= {test.id()}

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        super().addSubTest(test, subtest, err)
        if err is None:
            self.passed |= {test.id()}


def main() -> None:
    """Runs the file's cases, and ends with the lines that runner/runner.py reads."""
    runner = unittest.TextTestRunner(sys.stdout, verbosity=2, resultclass=Result)  # type: ignore[arg-type]
    result = unittest.main(exit=False, testRunner=runner).result
    assert isinstance(result, Result)
    for test, reason in result.skipped:
        print(f"  {test.id().replace('__main__.', '')} skipped:", *reason.split())
    failed = len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)
    print(f"{len(result.passed)} passed, {failed} failed, {len(result.skipped)} skipped")
    if failed or not (result.passed or result.skipped):
        sys.exit(1)
    sys.exit(0 if result.passed else SKIPPED)
