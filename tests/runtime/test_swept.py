"""Every exported function is called in a sweep of failures, or is listed here as unable to fail."""

from __future__ import annotations

import re

from harness import SOURCE, Case, main

SWEEPS = [
    "runtime/scenarios.h",
    "runtime/scenarios_of_work.c",
    "runtime/scenarios_of_programs.c",
    "runtime/operations.c",
    "cuda/stand_in/test_sweeps.c",
]

# These allocate nothing, and ask nothing of the back end that can fail. Each is a pattern.
CANNOT_FAIL = """
    .*_retain .*_release arg_.* bytes null range sampler
    code_name pixel_size type_name type_size version
    buffer_alignment buffer_image_layout buffer_layout buffer_overlap buffer_size
    device_describe device_stats error_code kernel_describe marker_time stream_device
    memory_report memory_report_pool
    program_kernel_count program_kernel_name translation_log
"""


class Sweeps(Case):
    def setUp(self) -> None:
        interface = (SOURCE / "tests/install/abi.txt").read_text()
        names = re.findall(r"^quoin_(\w+)\(", interface, re.MULTILINE)
        self.exported = {name for name in names if not name.endswith("_callback")}

    def test_every_function_that_can_fail_is_swept(self) -> None:
        code = "".join((SOURCE / "tests" / name).read_text() for name in SWEEPS)
        code = re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)
        unswept = self.exported - set(re.findall(r"\bquoin_(\w+)\(", code))
        missing = [
            name for name in unswept if not re.fullmatch("|".join(CANNOT_FAIL.split()), name)
        ]
        self.assertEqual(sorted(missing), [], "add each to a scenario, or to CANNOT_FAIL")

    def test_the_list_names_only_exported_functions(self) -> None:
        for pattern in CANNOT_FAIL.split():
            self.assertTrue(any(re.fullmatch(pattern, name) for name in self.exported), pattern)


if __name__ == "__main__":
    main()
