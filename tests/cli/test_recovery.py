"""quoin selftest goes on after each kind of failure, and saves the source that failed.

The failures come from a C compiler that misbehaves, and from a short wait limit.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from harness import CC, QUOIN, Case, main

LAUNCH, WAIT = "a long launch of many groups", "a long wait for another stream"

# Keeps a copy of each source in given/, and then runs the test's own commands.
COMPILER = """#!/bin/sh
for word; do case $word in *.c) source=$word ;; esac; done
cp "$source" "$(mktemp "{folder}/given/XXXXXX")"
first() {{ mkdir "{folder}/once" 2>/dev/null; }}
{commands}
exec "{cc}" "$@" -O0
"""


def verdicts(report: str) -> dict[str, str]:
    lines = re.findall(r"(?m)^  (\S.*?) +(ok|FAILED)\b", report)
    assert len(lines) == len(dict(lines)), report
    return dict(lines)


class Selftest(Case):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "given").mkdir()
        (self.folder / "tmp").mkdir()

    def selftest(
        self, options: str, commands: str = "", status: int = 1, name: str = "", **environment: str
    ) -> str:
        """`name` is what the process believes its program to be called."""
        # Under another name, clang would first be tried with gcc's flags.
        text = COMPILER.format(folder=self.folder, commands=commands, cc=CC)
        script = self.write(Path(CC).name, text)
        script.chmod(0o755)
        start = ("bash", "-c", 'exec -a "$0" "$@"', name or QUOIN, QUOIN)
        words = ("selftest", "--device", "cpu", "--long", "0.01", *options.split())
        environment |= {"QUOIN_CC": str(script), "TMPDIR": str(self.folder / "tmp")}
        report = self.call(*start, *words, status=status, **environment).stdout
        self.assertEqual(list(self.folder.glob("tmp/quoin-selftest*")), [])
        self.assertEqual(report.count("host: "), 1)
        found = list(verdicts(report).values())
        totals = f"{found.count('ok')} passed, {found.count('FAILED')} failed, 0 skipped\n"
        self.assertTrue(report.endswith(totals), report)
        return report

    def saved(self, report: str) -> list[Path]:
        return [self.folder / path for path in re.findall(r"(?m)^ +saved (.*)", report)]

    def test_a_run_that_passes_writes_only_the_dump_that_was_asked_for(self) -> None:
        report = self.selftest("--only long", status=0, QUOIN_DUMP_DIR="my/dump")
        self.assertEqual(verdicts(report), {LAUNCH: "ok", WAIT: "ok"})
        lengths = [float(seconds) for seconds in re.findall(r"ok: (\S+) s", report)]
        self.assertEqual([length >= 0.01 for length in lengths], [True, True])
        self.assertEqual(
            {p.name for p in self.folder.iterdir()}, {Path(CC).name, "given", "my", "tmp"}
        )
        self.assertEqual(
            {path.read_text() for path in self.folder.glob("my/dump/*")},
            {path.read_text() for path in self.folder.glob("given/*")},
        )

    def test_each_failed_check_keeps_the_text_that_the_compiler_got(self) -> None:
        report = self.selftest("--only runtime,miscompiles --save a/b", "echo 'error: no'; exit 1")
        failed = [name for name, verdict in verdicts(report).items() if verdict == "FAILED"]
        self.assertEqual(verdicts(report)["compaction, and the memory budget"], "ok")
        self.assert_mentions(report, "checks on", "checks off")
        saved = self.saved(report)
        self.assertEqual(sorted(saved), sorted(self.folder.glob("a/b/*/*")))
        self.assertEqual(len({path.parent for path in saved}), len(failed))
        for path in saved:
            self.assertRegex(str(path.relative_to(self.folder)), r"^a/b/[a-z0-9-]+/[\w.-]+$")
        self.assertEqual(
            {path.read_text() for path in saved},
            {path.read_text() for path in self.folder.glob("given/*")},
        )
        checked, unchecked = (
            {path.name for path in self.folder.glob(f"a/b/x-w-h-int-checks-{mode}/*")}
            for mode in ("on", "off")
        )
        self.assertTrue(checked and unchecked and not checked & unchecked)

    def test_wrong_arithmetic_fails_that_check_alone(self) -> None:
        change_the_addend = "first && sed -i.old s/0x3c6ef35f/0x3c6ef35d/g $source"
        report = self.selftest("--only long", change_the_addend + "; rm -f $source.old")
        self.assertEqual(verdicts(report), {LAUNCH: "FAILED", WAIT: "ok"})
        self.assertIn("element 0 is", report)
        self.assertEqual(
            [path.parent for path in self.saved(report)],
            [self.folder / "quoin-selftest/a-long-launch-of-many-groups"],
        )

    def test_it_goes_on_after_a_crash_or_a_hang(self) -> None:
        for signal, words in (("ABRT", "crashed: Abort"), ("ALRM", "hung")):
            with self.subTest(signal):
                commands = f"first && kill -{signal} $PPID && exit 1"
                path = f"/absent:{QUOIN.parent}:{os.environ['PATH']}"
                report = self.selftest("--only long", commands, name=QUOIN.name, PATH=path)
                (self.folder / "once").rmdir()
                self.assertEqual(verdicts(report), {LAUNCH: "FAILED", WAIT: "ok"})
                self.assertIn(f"the check {words}", report)
                self.assertEqual(report.count("watchdog:\n"), 1)
                self.assertTrue(self.saved(report)[0].name.startswith("advance"))

    def test_it_goes_on_after_a_time_out_even_if_it_cannot_start_itself(self) -> None:
        for name in ("", "/absent/quoin"):
            with self.subTest(name):
                report = self.selftest("--only long --long 600", name=name, QUOIN_WAIT_LIMIT="0.02")
                self.assertEqual(verdicts(report), {LAUNCH: "FAILED", WAIT: "FAILED"})
                self.assertEqual(len(re.findall(r"FAILED\n +QUOIN_TIMED_OUT", report)), 2)

    def test_a_folder_that_cannot_be_written_is_named(self) -> None:
        self.write("file", "")
        words = ("selftest", "--device", "cpu", "--only", "long", "--save", "file")
        done = self.call(QUOIN, *words, status=1, QUOIN_CC="false")
        self.assertIn("cannot write 'file/a-long-launch", done.stderr)
        self.assertEqual(verdicts(done.stdout), {LAUNCH: "FAILED", WAIT: "FAILED"})
        self.assertEqual(self.saved(done.stdout), [])


if __name__ == "__main__":
    main()
