"""The binary interface is the one in abi.txt: every call, struct, field and enumerator.

Programs that are already built rely on each line of that file, so lines may only be added. A new
field takes its room from the struct's reserved tail, which leaves the struct's size as it is.
"""

from __future__ import annotations

import difflib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, CC, SOURCE, Case, main

RECORD = Path(__file__).with_name("abi.txt")
MACOS = sys.platform == "darwin"


def declarations() -> str:
    """The public headers on one line, without comments or directives."""
    text = "".join(path.read_text() for path in sorted((SOURCE / "include/quoin").glob("*.h")))
    text = re.sub(r"(?s)/\*.*?\*/", "", text).replace("\\\n", "")
    return " ".join(re.sub(r"(?m)^#.*", "", text).replace("QUOIN_MUST_USE", "").split())


def bodies(keyword: str) -> list[tuple[str, str]]:
    return re.findall(rf"typedef {keyword} (\w+) {{(.*?)}}", declarations())


def fields(body: str) -> Iterator[tuple[str, str]]:
    """Each name with its type: `char *a, b[2];` gives (a, char *) and (b, char[2])."""
    for base, rest in re.findall(r"((?:const )?\w+) ([^;]+);", body):
        for stars, name, extent in re.findall(r"((?:\*(?:const )?)*)(\w+)(\[\w+\])?", rest):
            yield name, f"{base} {stars}".strip() + extent


def signatures(prefix: str) -> Iterator[str]:
    """Of the calls, or of the callbacks' types, without their parameters' names."""
    for result, name, parameters in re.findall(
        rf"{prefix} ([\w *]+?)(\w+)\((.*?)\);", declarations()
    ):
        types = re.sub(r"(?:(?<=\w) |(?<=\*))\w+(?=,|$)", "", parameters)
        yield f"{name}({types}) -> {result.strip()}"


class Interface(Case):
    def measure(self) -> list[str]:
        """Sizes, offsets and values, as the C compiler finds them."""
        facts = []
        for name, body in bodies("struct"):
            facts.append((f"{name}: size", f"sizeof({name})"))
            facts += [
                (f"{name}.{field}: {kind} at", f"offsetof({name}, {field})")
                for field, kind in fields(body)
                if field != "reserved"
            ]
        for _, body in bodies("enum"):
            facts += [(f"{name} =", name) for name in re.findall(r"QUOIN_\w+", body)]
        prints = "".join(f'printf("{text} %d\\n", (int){value});\n' for text, value in facts)
        source = f"#include <quoin/quoin.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
        self.call(CC, "-I", SOURCE / "include", self.write("measure.c", source), "-o", "measure")
        return self.call("./measure").stdout.splitlines()

    def exports(self, library: Path) -> set[str]:
        lines = self.call("nm", "-g" if MACOS else "-D", library).stdout
        names = re.findall(r"(?m)^[0-9a-f]+ [A-Z] (\S+)$", lines)
        return {name.removeprefix("_") if MACOS else name for name in names}

    def test_the_headers_declare_what_is_recorded(self) -> None:
        now = sorted([*self.measure(), *signatures("QUOIN_API"), *signatures("typedef")])
        changes = difflib.unified_diff(RECORD.read_text().splitlines(), now, n=0, lineterm="")
        report = "\n".join(changes)
        self.assertFalse(report, f"\n{report}\nAdd the + lines to {RECORD}. A - line is a break.")

    def test_every_struct_can_grow_and_every_enumerator_states_its_value(self) -> None:
        self.assertGreater(len(bodies("struct")), 20)
        for name, body in bodies("struct"):
            self.assertRegex(body, r"uint64_t reserved\[\d+\]; $", name)
        for name, body in bodies("enum"):
            self.assertRegex(body, r"^( QUOIN_\w+ = \d+,?)+ $", name)

    def test_the_shared_library_exports_just_the_calls(self) -> None:
        library = BUILD / "src" / ("libquoin.dylib" if MACOS else "libquoin.so")
        calls = {signature.partition("(")[0] for signature in signatures("QUOIN_API")}
        self.assertEqual(self.exports(library), calls)

    def test_the_opencl_driver_exports_just_opencls_calls(self) -> None:
        library = BUILD / "opencl" / ("libquoin-opencl.dylib" if MACOS else "libquoin-opencl.so")
        if not library.exists():
            self.skipTest("the OpenCL driver is not built")
        names = self.exports(library)
        self.assertLessEqual({"clIcdGetPlatformIDsKHR", "clEnqueueNDRangeKernel"}, names)
        self.assertEqual({name for name in names if not re.match(r"cl[A-Z]", name)}, set())


if __name__ == "__main__":
    main()
