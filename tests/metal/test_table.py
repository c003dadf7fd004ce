"""The back end's selectors and constants agree with Apple's declarations.

The declarations come from PyObjC, whose source packages hold a scan of Metal's and Foundation's
headers for each architecture. pip downloads the packages of pyobjc.txt into the build folder, once.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tarfile
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness import BUILD, CC, SOURCE, Case, main

PACKAGES = Path(__file__).resolve().with_name("pyobjc.txt")
ARCHITECTURES = ("arm64", "x86_64")

PRINT_TABLES = r"""
#include <stdio.h>
#include "backend/metal/api.h"
int main(void) {
#define ROW(receiver, name, since, selector, result, parameters) \
    printf("%s\t%s\t%s\t%s\t%d\n", #receiver, selector, #result, #parameters, since);
#define CONSTANT(name, value) printf("%s\t%lld\n", #name, (long long)name);
    QUOIN_METAL_SELECTORS(ROW)
    QUOIN_METAL_CONSTANTS(CONSTANT)
}
"""

# Objective-C's type encodings, in the table's spelling. PyObjC writes BOOL as Z.
C_TYPES = {
    "v": "void",
    "@": "id",
    ":": "SEL",
    "Z": "BOOL",
    "C": "uint8_t",
    "q": "int64_t",
    "Q": "uint64_t",
    "d": "double",
    "^c": "char *",
    "^v": "void *",
    "^@": "id *",
    "@?": "quoin_metal_block *",
    "{MTLSize=QQQ}": "MTLSize",
    "{_NSRange=QQ}": "NSRange",
}


class Method(NamedTuple):
    receiver: str
    selector: str  # a class method's begins with +
    result: str
    parameters: str
    since: float  # the version of macOS


# These belong to the Objective-C runtime, whose headers PyObjC does not scan.
ROOT_METHODS = [
    Method("NSObject", "+new", "id", "(id, SEL)", 10),
    Method("NSObject", "retain", "id", "(id, SEL)", 10),
    Method("NSObject", "release", "void", "(id, SEL)", 10),
    Method("NSObject", "respondsToSelector:", "BOOL", "(id, SEL, SEL)", 10),
]


@functools.cache
def download() -> Path | str:
    """Gives the packages' folder, or pip's complaint."""
    folder = BUILD / "pyobjc" / hashlib.sha256(PACKAGES.read_bytes()).hexdigest()[:16]
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--retries=1"]
        # pip runs each setup.py, which asks macOS for its version unless CFLAGS names an SDK.
        done = subprocess.run(
            [*pip, "--requirement", str(PACKAGES), "--dest", str(partial)],
            env={**os.environ, "CFLAGS": "-isysroot /MacOSX26.5.sdk"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            return done.stderr[-500:]
        partial.rename(folder)
    return folder


@functools.cache
def scans(architecture: str) -> list[Any]:
    folder = download()
    if isinstance(folder, str):
        raise unittest.SkipTest(f"pip cannot download PyObjC: {folder}")
    found = []
    for path in folder.glob("*.tar.gz"):
        with tarfile.open(path) as package:
            for member in package:
                if re.search(rf"/metadata/raw(\.Foundation)?/{architecture}-", member.name):
                    file = package.extractfile(member)
                    assert file
                    found.append(json.loads(re.sub(rb"(?m)^//.*", b"", file.read()))["definitions"])
    assert len(found) == 2, "expected one scan of Metal and one of Foundation"
    return found


def c_type(value: Any) -> str:
    if value["type_name"] == "ObjectType":  # a collection's element
        return "id"
    name = C_TYPES.get(value["typestr"], str(value["typestr"]))
    points_to_const = name.endswith("*") and value["type_name"].startswith("const ")
    return f"const {name}" if points_to_const else name


def methods_of(receiver: str, architecture: str) -> Iterator[tuple[Method, bool]]:
    """Its own methods and then the inherited ones, each with whether the caller owns the result."""
    for method in ROOT_METHODS:
        if method.receiver == receiver:
            yield method, method.result == "id"
    for scan in scans(architecture):
        for kind in ("classes", "formal_protocols"):
            declared = scan[kind].get(receiver, {})
            for m in declared.get("methods", []):
                selector = "+" * m["class_method"] + m["selector"]
                parameters = f"({', '.join(['id', 'SEL', *map(c_type, m['args'])])})"
                # Foundation's oldest methods have no version.
                since = float(".".join(m.get("introduced", "10").split(".")[:2]))
                family = re.match(r"(alloc|copy|init|mutableCopy|new)(?![a-z])", m["selector"])
                is_owned = m["retval"].get("already_retained", bool(family))
                result = c_type(m["retval"])
                method = Method(receiver, selector, result, parameters, since)
                yield method, result == "id" and is_owned
            for parent in filter(None, [declared.get("super"), *declared.get("implements", [])]):
                yield from methods_of(parent, architecture)


def mistake_in_method(ours: Method, architecture: str) -> str | None:
    for apples, is_owned in methods_of(ours.receiver, architecture):
        if apples.selector != ours.selector:
            continue
        if (ours.result, ours.parameters) != (apples.result, apples.parameters):
            return f"Apple's types are {apples.result} {apples.parameters}"
        # From macOS 11 on, a minor version would need a probe of its own.
        if ours.since != (apples.since if apples.since >= 11 else 10):
            return f"it came with macOS {apples.since}"
        if is_owned != bool(re.match(r"\+?new|retain$", ours.selector)):
            return "the back end takes only the results of new and retain to be owned"
        return None
    return "Apple has no such method"


def mistake_in_constant(name: str, value: int, architecture: str) -> str | None:
    for scan in scans(architecture):
        if constant := scan["enum"].get(name):
            return None if constant["value"] == value else f"Apple's value is {constant['value']}"
    return "Apple has no such constant"


class Table(Case):
    def setUp(self) -> None:
        super().setUp()
        scans(ARCHITECTURES[0])
        folders = ("-I", SOURCE / "src", "-I", SOURCE / "include")
        self.call(CC, *folders, self.write("print.c", PRINT_TABLES), "-o", "print")
        rows = [line.split("\t") for line in self.call("./print").stdout.splitlines()]
        self.constants = {row[0]: int(row[1]) for row in rows if len(row) == 2}
        self.methods = [Method(r[0], r[1], r[2], r[3], int(r[4])) for r in rows if len(r) != 2]
        self.assertTrue(self.constants and self.methods)

    def test_every_selector_has_apples_types_and_version(self) -> None:
        for architecture in ARCHITECTURES:
            for method in self.methods:
                with self.subTest(method, architecture=architecture):
                    self.assertIsNone(mistake_in_method(method, architecture))

    def test_every_constant_has_apples_value(self) -> None:
        for architecture in ARCHITECTURES:
            for name, value in self.constants.items():
                with self.subTest(name, architecture=architecture):
                    self.assertIsNone(mistake_in_constant(name, value, architecture))

    def test_a_mistake_in_any_column_of_any_row_is_noticed(self) -> None:
        for method in self.methods:
            for wrong in (
                method._replace(receiver="MTLNothing"),
                method._replace(selector=method.selector + "x:"),
                method._replace(result="uint32_t"),
                method._replace(parameters=method.parameters.replace(")", ", id)")),
                method._replace(since=method.since + 1),
            ):
                self.assertIsNotNone(mistake_in_method(wrong, "arm64"), wrong)
        for name, value in self.constants.items():
            self.assertIsNotNone(mistake_in_constant(name, value + 1, "arm64"), name)
            self.assertIsNotNone(mistake_in_constant(name + "x", value, "arm64"), name)


if __name__ == "__main__":
    main()
