"""pip installs the package into a fresh environment, in each way that people get it."""

from __future__ import annotations

import os
import shutil
import sys
import unittest
import zipfile
from pathlib import Path

from harness import BUILD, CC, SOURCE, Case, main

# Optimising the library would take most of the time.
SETTINGS = {"SKBUILD_CMAKE_BUILD_TYPE": "None", "CC": CC, "PYTHONPATH": ""}

# A stand-in for NVIDIA's driver, with a GPU that NVRTC 13, and so a recent toolkit, does not know.
DRIVER = BUILD / "tests/cuda/stand_in/libcuda.so.1"
OLD_GPU = """#include "gpu.h"
extern stand_in_gpu stand_in;
__attribute__((constructor)) static void set_up(void) {
    stand_in.settings = (stand_in_settings){.capabilities = {70, 70}, .total_bytes = 1 << 26};
}
"""
FIND_NVRTC = """import ctypes, quoin
ctypes.CDLL("./old_gpu.so")
print(quoin.Device("cuda").info.toolchain, open("/proc/self/maps").read())
"""


@unittest.skipUnless(os.environ.get("QUOIN_TEST_FROM_SOURCE"), "set QUOIN_TEST_FROM_SOURCE=1")
@unittest.skipUnless(sys.version_info >= (3, 11), "the package needs Python 3.11")
class Pip(Case):
    def setUp(self) -> None:
        super().setUp()
        self.tree = self.folder / "tree"
        shutil.copytree(SOURCE, self.tree, ignore=shutil.ignore_patterns("build", ".git"))

    def run_in(self, *words: str | Path) -> str:
        return self.call(*words, status=0, **SETTINGS).stdout

    def install(self, name: str, requirement: str | Path) -> Path:
        """Gives the environment's interpreter."""
        python = self.folder / name / "bin/python"
        self.run_in(sys.executable, "-m", "venv", "--without-pip", name)
        pip = (sys.executable, "-m", "pip", "--python", python)
        self.run_in(*pip, "install", "--no-compile", requirement)
        return python

    def assert_works(self, python: Path) -> None:
        example = self.write("saxpy.py", (SOURCE / "examples/python/saxpy.py").read_text())
        self.assertEqual(self.run_in(python, example), "[12. 24. 36. 48.]\n")

    def assert_finds_nvrtc(self, python: Path) -> None:
        source, include = self.write("old_gpu.c", OLD_GPU), SOURCE / "tests/cuda/stand_in"
        link = (DRIVER, f"-Wl,-rpath,{DRIVER.parent}")
        self.call(CC, "-shared", "-fPIC", "-I", include, source, *link, "-o", "old_gpu.so")
        found = self.run_in(python, "-c", FIND_NVRTC)
        self.assertRegex(found, r"(?s)^NVRTC 12.*/from-wheel/\S*/libnvrtc\.so\.12")

    def test_from_a_git_url(self) -> None:
        git = ("git", "-C", self.tree, "-c", "user.name=test", "-c", "user.email=t@example.invalid")
        self.call(*git, "init")
        self.call(*git, "add", ".")
        self.call(*git, "commit", "--no-gpg-sign", "-m", "Everything")
        self.assert_works(self.install("from-git", f"git+{self.tree.as_uri()}"))

    def test_from_the_source_distribution_and_from_its_wheel(self) -> None:
        """`build` makes the wheel from the source distribution, just as pip would."""
        self.run_in(self.install("tools", "build"), "-m", "build", "--outdir", "dist", self.tree)
        shutil.rmtree(self.tree)
        (_,), (wheel,) = self.folder.glob("dist/*.tar.gz"), self.folder.glob("dist/*.whl")
        self.assertRegex(wheel.name, r"^quoin_gpu-[\d.]+-cp311-abi3-")
        with zipfile.ZipFile(wheel) as archive:
            names = {name for name in archive.namelist() if ".dist-info/" not in name}
        package = {f"quoin/{path.name}" for path in (SOURCE / "python/quoin").glob("*.*")}
        self.assertEqual(names - {"quoin/"}, package | {"quoin/_core.abi3.so"})
        python = self.install("from-wheel", f"{wheel}[cuda]")
        self.assert_works(python)
        if DRIVER.exists():
            self.assert_finds_nvrtc(python)


if __name__ == "__main__":
    main()
