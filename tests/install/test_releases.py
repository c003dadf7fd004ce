"""Programs built against each release's headers run on today's shared library.

The programs are the release's own examples, taken from git's history. releases.txt lists the
releases.
"""

from __future__ import annotations

import sys
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD, CC, SOURCE, Case, main
from history import RELEASES, missing_history

HERE = Path(__file__).resolve().parent
MACOS = sys.platform == "darwin"


class Releases(Case):
    def setUp(self) -> None:
        super().setUp()
        if reason := missing_history():
            self.skipTest(reason)

    def build_examples(self, version: str) -> Path:
        """Gives their build folder."""
        release, build = self.folder / version, self.folder / f"{version}-build"
        archive = self.folder / f"{version}.tar"
        release.mkdir()
        parts = ("include", "examples", "cmake")
        self.call("git", "-C", SOURCE, "archive", "-o", archive, RELEASES[version], *parts)
        self.call("tar", "xf", archive, "-C", release)
        major = version.partition(".")[0]
        library = BUILD / "src" / (f"libquoin.{major}.dylib" if MACOS else f"libquoin.so.{major}")
        settings = (f"-DRELEASE={release}", f"-DLIBRARY={library}")
        self.call("cmake", "-S", HERE / "release", "-B", build, *settings, CC=CC)
        self.call("cmake", "--build", build)
        return build

    def test_each_releases_examples_give_their_results(self) -> None:
        for version in RELEASES:
            build = self.build_examples(version)
            report = build / "report.xml"
            self.call("ctest", "--test-dir", build, "--output-on-failure", "--output-junit", report)
            examples = {
                case.get("name"): case for case in ElementTree.parse(report).iter("testcase")
            }
            self.assertEqual(examples["example_saxpy"].get("status"), "run")
            for name, example in examples.items():
                with self.subTest(f"{version} {name}"):
                    if example.get("status") != "run":
                        self.skipTest(example.findtext("system-out", "").removeprefix("skipped: "))


if __name__ == "__main__":
    main()
