"""An installation, moved to another folder, serves programs outside the checkout."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys

from harness import BUILD, CC, SOURCE, Case, main

SAXPY = SOURCE / "examples/saxpy.c"
ANSWER = "12 24 36 48\n"
MACOS = sys.platform == "darwin"

CPP = """\
#include <quoin/quoin.h>
#include <cstdio>
int main() {
    quoin_arg args[] = {QUOIN_ARG_LIST(1, 2.5f, quoin_null())};
    std::printf("%s %g", quoin_version(), args[1].real);
}
"""

PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(quoin 0.1 REQUIRED)
foreach(library quoin quoin_static)
  add_executable(${library}_user saxpy.c)
  target_link_libraries(${library}_user quoin::${library})
endforeach()
"""


class Installed(Case):
    def setUp(self) -> None:
        super().setUp()
        self.call("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.prefix = (self.folder / "first").rename(self.folder / "moved")
        self.lib = self.prefix / "lib"
        self.shared = self.lib / ("libquoin.0.dylib" if MACOS else "libquoin.so.0")

    def pkg_config(self, *words: str) -> list[str]:
        done = self.call("pkg-config", *words, "quoin", PKG_CONFIG_PATH=str(self.lib / "pkgconfig"))
        return shlex.split(done.stdout)

    def link(self, *words: str | os.PathLike[str]) -> str:
        """Builds a program with pkg-config's flags, and gives what it prints."""
        flags = [*self.pkg_config("--cflags", "--libs", "--static"), f"-Wl,-rpath,{self.lib}"]
        self.call(*map(str, words), "-Wall", "-Wextra", "-Wpedantic", "-Werror", *flags, "-o", "a")
        return self.call("./a").stdout

    def test_the_command_finds_its_library_and_agrees_on_the_version(self) -> None:
        version = self.pkg_config("--modversion")[0]
        printed = self.call(self.prefix / "bin/quoin", "--version").stdout
        self.assertEqual(printed, f"quoin {version}\n")

    def test_the_installed_kernels_compile(self) -> None:
        folder = self.prefix / self.pkg_config("--variable=kernelsdir")[0]
        self.call(self.prefix / "bin/quoin", "check", *folder.glob("*.cl"))

    def test_c11_builds_through_pkg_config(self) -> None:
        self.assertEqual(self.link(CC, "-std=c11", SAXPY), ANSWER)

    def test_cpp17_builds_through_pkg_config(self) -> None:
        if not shutil.which("c++"):
            self.skipTest("there is no C++ compiler")
        printed = self.link("c++", "-std=c++17", self.write("user.cpp", CPP))
        self.assertEqual(printed, self.pkg_config("--modversion")[0] + " 2.5")

    def test_the_static_library_suffices(self) -> None:
        for path in self.lib.glob("libquoin.*"):
            if path.suffix != ".a":
                path.unlink()
        self.assertEqual(self.link(CC, SAXPY), ANSWER)

    def test_both_libraries_build_through_find_package(self) -> None:
        self.write("user/CMakeLists.txt", PROJECT)
        self.write("user/saxpy.c", SAXPY.read_text())
        self.call("cmake", "-S", "user", "-B", "b", f"-DCMAKE_PREFIX_PATH={self.prefix}", CC=CC)
        self.call("cmake", "--build", "b")
        for program in ("b/quoin_user", "b/quoin_static_user"):
            self.assertEqual(self.call(program).stdout, ANSWER)

    def test_the_static_library_keeps_to_its_prefix(self) -> None:
        lines = self.call("nm", "-g", self.lib / "libquoin.a").stdout
        names = re.findall(r"(?m)^[0-9a-f]+ [A-TV-Z] _?(\S+)$", lines)
        self.assertIn("quoin_launch", names)
        self.assertEqual([name for name in names if not name.startswith("quoin_")], [])

    def test_the_shared_library_has_its_soname_and_needs_only_the_c_library(self) -> None:
        if MACOS:
            needed = re.findall(r"(?m)^\t\S*/(\S+)", self.call("otool", "-L", self.shared).stdout)
            self.assertEqual(needed, [self.shared.name, "libSystem.B.dylib"])
            return
        entries = self.call("readelf", "-d", self.shared).stdout
        self.assertRegex(entries, r"SONAME.*\[libquoin\.so\.0\]")
        for name in re.findall(r"NEEDED.*\[(.*)\]", entries):
            self.assertRegex(name, r"^(lib(c|m|dl|pthread)\.|ld-|libc\.musl)")


if __name__ == "__main__":
    main()
