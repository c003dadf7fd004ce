"""The kernel files keep the parameters and grids that each release's quoin_kernels.h gave them.

That header is compiled into programs, which load the files from wherever they are installed. So this
runs the release's own test of it, taken from git's history, on today's files and today's library.
"""

from __future__ import annotations

from harness import BUILD, CC, SOURCE, Case, main
from install.test_releases import RELEASES, missing_history


class Released(Case):
    def test_each_releases_header_launches_todays_files(self) -> None:
        if reason := missing_history():
            self.skipTest(reason)
        flags = self.call("pkg-config", "--cflags", "--libs", "cmocka").stdout.split()
        flags += [f"-L{BUILD}/src", f"-Wl,-rpath,{BUILD}/src", "-lquoin", "-lm", "-D_GNU_SOURCE"]
        flags += ["-Iinclude", "-Itests", f'-DQUOIN_SOURCE_DIR="{SOURCE}"']
        sources = ("tests/kernels/test_kernels.c", "tests/conformance/fixture.c")
        for commit in RELEASES.values():
            parts = ("include", "kernels/quoin_kernels.h", "tests")
            self.call("git", "-C", SOURCE, "archive", "-o", self.folder / "old.tar", commit, *parts)
            self.call("tar", "xf", "old.tar")
            self.call(CC, "-O1", "-o", "released", *sources, *flags)
            self.assertIn("PASSED", self.call("./released", QUOIN_CPU_ISA="portable").stderr)


if __name__ == "__main__":
    main()
