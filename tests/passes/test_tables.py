"""The compiler takes what it knows of operations, types and targets from their tables alone."""

from __future__ import annotations

import re

from harness import SOURCE, Case, main

COMPILER = SOURCE / "src/compiler"


def lines_that_match(pattern: str) -> list[str]:
    return [
        f"{path.relative_to(COMPILER)}: {line.strip()}"
        for path in sorted(COMPILER.rglob("*.[ch]"))
        for line in path.read_text().splitlines()
        if re.search(pattern, line)
    ]


class Tables(Case):
    def test_no_code_depends_on_the_position_of_an_operation_or_a_type(self) -> None:
        types = re.findall(r"(?m)^    X\((\w+),", (COMPILER / "ir/types.h").read_text())
        self.assertIn("I32", types)
        name = rf"\b(QUOIN_OP_(?!COUNT)\w+|QUOIN_IR_({'|'.join(types)}))\b"
        operator = r" ([<>]=?|[-+]) "
        self.assertEqual(lines_that_match(f"{operator}{name}|{name}{operator}"), [])

    def test_only_the_table_of_targets_names_a_kind(self) -> None:
        lines = lines_that_match(r"QUOIN_TARGET_KIND_(?!COUNT)")
        self.assertEqual({line.partition(":")[0] for line in lines}, {"target.c"})


if __name__ == "__main__":
    main()
