"""Each release's own test of quoin_kernels.h passes with today's kernel files and library.

That header is compiled into programs, which load the files from wherever they are installed. So
the files must keep the parameters and grids that each release's header gave them.
"""

from __future__ import annotations

import shutil

from harness import BUILD, CC, SOURCE, Case, main
from history import RELEASES, missing_history


class Released(Case):
    def setUp(self) -> None:
        super().setUp()
        if reason := missing_history():
            self.skipTest(reason)

    def unpack(self, commit: str) -> None:
        parts = ("include", "kernels/quoin_kernels.h", "tests")
        self.call("git", "-C", SOURCE, "archive", "-o", self.folder / "old.tar", commit, *parts)
        self.call("tar", "xf", "old.tar")

    def build_and_run(self, include: str, *patterns: str) -> None:
        flags = self.call("pkg-config", "--cflags", "--libs", "cmocka").stdout.split()
        flags += [f"-L{BUILD}/src", f"-Wl,-rpath,{BUILD}/src", "-lquoin", "-lm", "-D_GNU_SOURCE"]
        flags += ["-I", include, "-Itests", f'-DQUOIN_SOURCE_DIR="{SOURCE}"']
        sources = ("tests/kernels/test_kernels.c", "tests/conformance/fixture.c")
        self.call(CC, "-O1", "-o", "released", *sources, *flags)
        done = self.call("./released", *patterns, QUOIN_CPU_ISA="portable")
        self.assertRegex(done.stderr, r"PASSED  \] [1-9]")

    def test_each_releases_header_launches_todays_files(self) -> None:
        for commit in RELEASES.values():
            self.unpack(commit)
            self.build_and_run("include")

    def test_each_releases_program_builds_with_todays_header(self) -> None:
        """Its test of sums also launches a kernel from the header's fields."""
        for commit in RELEASES.values():
            self.unpack(commit)
            shutil.copy(SOURCE / "kernels/quoin_kernels.h", self.folder / "kernels")
            self.build_and_run(str(SOURCE / "include"), "sum_*")


if __name__ == "__main__":
    main()
