"""A kernel may need any of the CPU's preludes together, so no two define the same name."""

from __future__ import annotations

import re
from collections import Counter

from harness import SOURCE, Case, main

DEFINITION = re.compile(
    r"""(?mx)^(?: \#define[ ](\w+)
                | (?:INLINE|OUTLINE|COLD|static)[^(=]*?(\w+)[(\[]
                | (?:typedef.*?|\})[ ](\w+)(?:[ ]VECTOR\(.*)?;$ )"""
)


class Preludes(Case):
    def test_each_name_is_defined_in_one_prelude(self) -> None:
        owners: Counter[str] = Counter()
        for path in (SOURCE / "src/compiler/emit/simd").glob("*.prelude"):
            owners.update({"".join(groups) for groups in DEFINITION.findall(path.read_text())})
        self.assertLessEqual({"WINDOW", "FOUR", "X_ZIP", "fill_window"}, set(owners))
        self.assertEqual([name for name, count in owners.items() if count > 1], [])


if __name__ == "__main__":
    main()
