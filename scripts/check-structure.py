#!/usr/bin/env python3
"""Checks the structure that docs/internals.md describes, and prints each breach.

    scripts/check-structure.py [ROOT]

It reads C as clang-format leaves it: a function starts in the first column, and ends at the next
closing brace in the first column.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath

# The other modules of src/ that each one may include.
MODULES = {
    "base": set(),
    "compiler": {"base"},
    "memory": {"base"},
    "backend": {"base"},
    "runtime": {"base", "compiler", "memory", "backend"},
}
CLIENTS = ["cli", "opencl", "examples", "kernels", "ops", "python"]

# The runtime's folders, lowest first. Its top-level files come after them all.
LAYERS = ["core", "sched", "resource", "stream", "transfer", "program", "launch"]

# A header of this name, and any header that includes it, is private to its folder.
PRIVATE = "state.h"

NOISE = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
DIRECTIVE = re.compile(r"^#(?:.*\\\n)*.*", re.M)
ATTRIBUTE = re.compile(r"\b(?:QUOIN_PRINTF\([^)]*\)|__attribute__\(\(.*?\)\))")
FUNCTION = re.compile(
    r"^(?P<prefix>[A-Za-z_][\w\s*]*?)\b(?P<name>[a-z]\w*)\((?:[^();{}]|\([^()]*\))*\)\s*"
    r"(?:;|\{(?P<body>.*?)^\})",
    re.S | re.M,
)


@dataclass
class Function:
    name: str
    prefix: set[str]  # the words before its name
    body: str | None  # None for a declaration


@dataclass
class File:
    path: PurePosixPath  # from the root
    includes: list[str]
    functions: list[Function]
    names: set[str]  # every identifier that it uses

    @property
    def exports(self) -> set[str]:
        """What a header declares, or a source file defines, for other files."""
        is_header = self.path.suffix == ".h"
        return {
            function.name
            for function in self.functions
            if (function.body is None) == is_header and "static" not in function.prefix
        }


def includes_of(text: str) -> list[str]:
    return [
        name
        for quote, name in re.findall(r'^#\s*include (["<])(.*?)[">]', text, re.M)
        if quote == '"' or name.split("/")[0] in MODULES
    ]


def read(root: Path, path: Path) -> File:
    text = path.read_text()
    code = NOISE.sub(" ", text)
    functions = [
        Function(match["name"], set(re.findall(r"\w+", match["prefix"])), match["body"])
        for match in FUNCTION.finditer(ATTRIBUTE.sub(" ", DIRECTIVE.sub("", code)))
        if "typedef" not in match["prefix"].split()
    ]
    return File(
        PurePosixPath(path.relative_to(root).as_posix()),
        includes_of(text),
        functions,
        set(re.findall(r"\w+", code)),
    )


def read_all(root: Path, folder: str) -> list[File]:
    return [read(root, path) for path in sorted((root / folder).rglob("*.[ch]"))]


def layer_of(path: PurePosixPath) -> int:
    """For a path below src/runtime."""
    return LAYERS.index(path.parts[2]) if path.parts[2] in LAYERS else len(LAYERS)


def all_includes(root: Path, folder: str) -> Iterator[tuple[Path, str]]:
    """Each with the file that has it."""
    for path in sorted((root / folder).rglob("*.[ch]")):
        for include in includes_of(path.read_text()):
            yield path, include


def check_modules(root: Path) -> Iterator[str]:
    for module, allowed in MODULES.items():
        for path, include in all_includes(root, f"src/{module}"):
            if include.split("/")[0] not in allowed | {module}:
                yield f"{path.relative_to(root)}: {module} may not include {include}"
    for client in CLIENTS:
        for path, include in all_includes(root, client):
            if MODULES.keys() & include.split("/")[:-1]:
                where = path.relative_to(root)
                yield f"{where}: a client of the public API may not include {include}"


def private_headers(runtime: list[File]) -> set[PurePosixPath]:
    private = {file.path for file in runtime if file.path.name == PRIVATE}
    while added := {
        file.path
        for file in runtime
        if file.path not in private
        and any(PurePosixPath("src", name) in private for name in file.includes)
    }:
        private |= added
    return private


def uses_of(file: File, inlines: dict[str, set[str]]) -> set[str]:
    """The file's identifiers, with those of the headers' inline functions that it reaches."""
    names = set(file.names)
    while added := {used for name in names & inlines.keys() for used in inlines[name]} - names:
        names |= added
    return names


def check_layers(runtime: list[File]) -> Iterator[str]:
    private = private_headers(runtime)
    homes = {name: f.path for f in runtime if f.path.suffix == ".c" for name in f.exports}
    for file in runtime:
        layer = layer_of(file.path)
        if layer == len(LAYERS) and len(file.path.parts) > 3:
            yield f"{file.path}: its folder is not one of the runtime's layers"
        for include in file.includes:
            header = PurePosixPath("src", include)
            if include.startswith("runtime/") and layer_of(header) > layer:
                yield f"{file.path}: includes {include}, which is in a higher layer"
            elif header in private and header.parent != file.path.parent:
                yield f"{file.path}: includes {include}, which is private to its folder"
        # The public header declares functions of every layer, so includes do not show all calls.
        for name in sorted(file.names & homes.keys()):
            if layer_of(homes[name]) > layer:
                yield f"{file.path}: uses {name}, which is in a higher layer"

    inlines = {
        function.name: set(re.findall(r"\w+", function.body))
        for file in runtime
        for function in file.functions
        if file.path.suffix == ".h" and function.body
    }
    calls = {
        file.path: {homes[name] for name in uses_of(file, inlines) & homes.keys()} - {file.path}
        for file in runtime
        if file.path.suffix == ".c"
    }
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        yield "a cycle of calls: " + " <- ".join(str(path) for path in error.args[1])


def check_headers(runtime: list[File], public: set[str]) -> Iterator[str]:
    exports = {file.path: file.exports for file in runtime}
    for file in runtime:
        is_header = file.path.suffix == ".h"
        partner = file.path.with_suffix(".c" if is_header else ".h")
        for name in sorted(file.exports - exports.get(partner, set())):
            if is_header:
                yield f"{file.path}: declares {name}, which {partner.name} does not define"
            elif name not in public:
                yield f"{file.path}: defines {name}, which {partner.name} does not declare"


def check_waits(runtime: list[File]) -> Iterator[str]:
    """clang proves that only a QUOIN_WAITS function drops its caller's lock. This checks that its
    name says so, and looks at calls through pointers, which clang cannot follow."""
    declared = {f.name: f.prefix for file in runtime for f in file.functions if f.body is None}
    for file in runtime:
        for function in file.functions:
            where = f"{file.path}: {function.name}"
            words = function.prefix
            if "static" not in words:
                words = words | declared.get(function.name, set())
            if "QUOIN_WAITS" in words and not function.name.endswith("_wait"):
                yield f"{where} may drop the lock, so its name must end in _wait"
            if "QUOIN_LOCKED" in words and function.name.endswith("_wait"):
                yield f"{where} keeps the lock, so its name must not end in _wait"
            if "QUOIN_LOCKED" in words and re.search(r"_wait\(", function.body or ""):
                yield f"{where} is QUOIN_LOCKED, but calls a function that may drop the lock"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    runtime = read_all(root, "src/runtime")
    public = {name for file in read_all(root, "include") for name in file.exports}
    breaches = [
        *check_modules(root),
        *check_layers(runtime),
        *check_headers(runtime, public),
        *check_waits(runtime),
    ]
    sys.exit("\n".join(breaches) or None)


if __name__ == "__main__":
    main()
