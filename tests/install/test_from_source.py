"""Quoin builds from its source package, and inside another project. Each is a whole build."""

from __future__ import annotations

import os
import unittest
from pathlib import Path

from harness import BUILD, CC, SOURCE, Case, main

JOBS = str(os.cpu_count() or 1)

PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(user C)
include(FetchContent)
FetchContent_Declare(quoin GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
FetchContent_MakeAvailable(quoin)
add_executable(saxpy saxpy.c)
target_link_libraries(saxpy quoin::quoin)
"""


@unittest.skipUnless(os.environ.get("QUOIN_TEST_FROM_SOURCE"), "set QUOIN_TEST_FROM_SOURCE=1")
class FromSource(Case):
    def unpack(self) -> Path:
        self.call("cpack", "--config", BUILD / "CPackSourceConfig.cmake", "-B", "package")
        (archive,) = self.folder.glob("package/*.tar.gz")
        self.call("tar", "xzf", archive)
        return self.folder / archive.name.removesuffix(".tar.gz")

    def test_the_source_package_builds_and_runs_the_example(self) -> None:
        tree = self.unpack()
        self.assertFalse((tree / "build").exists() or (tree / ".git").exists())
        words = ("run", "ARGS=--small", "CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=None")
        done = self.call("make", "-C", tree, *words, MAKEFLAGS="", CC=CC)
        self.assertRegex(done.stdout, "check +passed")
        self.assertTrue((tree / "build/galaxies.png").read_bytes().startswith(b"\x89PNG"))

    def test_fetch_content_builds_just_the_library(self) -> None:
        tree = self.unpack()
        git = ("git", "-C", tree, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
        self.call(*git, "init", "--initial-branch=main")
        self.call(*git, "add", ".")
        self.call(*git, "commit", "--no-gpg-sign", "-m", "Everything")
        self.write("user/CMakeLists.txt", PROJECT)
        self.write("user/saxpy.c", (SOURCE / "examples/saxpy.c").read_text())
        self.call("cmake", "-S", "user", "-B", "b", f"-DREPOSITORY={tree.as_uri()}", CC=CC)
        self.call("cmake", "--build", "b", "--parallel", JOBS)
        self.assertEqual(self.call("b/saxpy").stdout, "12 24 36 48\n")
        self.assertEqual(list(self.folder.glob("b/_deps/quoin-build/**/galaxies")), [])


if __name__ == "__main__":
    main()
