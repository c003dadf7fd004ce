"""What quoin selftest reports of a Metal device, when work fails there too."""

from __future__ import annotations

import re

from harness import BUILD, CC, QUOIN, SOURCE, Case, main

SIMULATOR = BUILD / "tests/metal/sim/libquoin_metal_sim.so"
SHORTEST = "--only long --long 0.001"

# Loaded in the simulator's place, it steers the simulator in the first process alone.
STEERING = """\
#include <stdlib.h>
#include <sys/stat.h>
#include "control.h"
__attribute__((constructor)) static void steer(void) {{
    if (mkdir("once", 0700) == 0)
        {statement};
}}
"""


class Selftest(Case):
    def selftest(self, options: str, status: int = 0, steer: str = "", **environment: str) -> str:
        words = [QUOIN, "selftest", *options.split()]
        if steer:
            self.write("steer.c", STEERING.format(statement=steer))
            link = ("-Wl,--no-as-needed", SIMULATOR, f"-Wl,-rpath,{SIMULATOR.parent}")
            include = f"-I{SOURCE}/tests/metal/sim"
            self.call(CC, "-shared", "-fPIC", include, "steer.c", *link, "-o", "steer.so")
            words[:0] = ["env", f"QUOIN_METAL_LIBRARY={self.folder}/steer.so"]
        environment.setdefault("QUOIN_METAL_SIM_PROFILE", "macos15")
        environment["QUOIN_METAL_SIM_BUILD"] = str(BUILD)
        script = SOURCE / "scripts/with-metal-sim"
        return self.call(script, *map(str, words), status=status, **environment).stdout

    def saved(self, report: str) -> str:
        paths = re.findall(r"(?m)^ +saved (.*)", report)
        return "".join((self.folder / path).read_text() for path in paths)

    def test_the_head_says_what_the_device_is_and_how_it_is_validated(self) -> None:
        for api, shaders, words in (("1", "0", "on; shaders off"), ("", "1", "off; shaders on")):
            report = self.selftest(SHORTEST, MTL_DEBUG_LAYER=api, MTL_SHADER_VALIDATION=shaders)
            self.assert_mentions(report, f"validation API {words}\n", "\n  simulated ")
            self.assertNotIn("  probes ", report)

    def test_a_capable_virtual_gpu_shows_its_probes_and_its_matrix_layout(self) -> None:
        report = self.selftest(
            "--only matrices",
            QUOIN_METAL_SIM_PROFILE="paravirtual-simd",
            QUOIN_METAL_SIM_OTHER_LANES="1",
        )
        self.assert_mentions(report, "sub_groups: passed; tiles: passed\n", "differs from MLX")
        self.assertRegex(report, "products of half +ok: matrices, through memory\n")
        places = re.findall(r"\d+", report.split("row + column:")[1])[:64]
        self.assertEqual([int(place) for place in places], list(range(64)))
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_products_say_which_path_they_take(self) -> None:
        for profile, path in (("macos15", "matrices, set by lanes"), ("paravirtual", "FMAs")):
            report = self.selftest("--only matrices", QUOIN_METAL_SIM_PROFILE=profile)
            self.assertEqual(re.findall(r"products of \w+ +ok: (.*)", report), [path] * 3)

    def test_a_probe_that_does_not_compile_gives_the_compilers_reason(self) -> None:
        report = self.selftest(SHORTEST, QUOIN_METAL_SIM_PROFILE="paravirtual")
        self.assert_mentions(report, "sub_groups: did not pass; tiles: not tried\n", "'simd_sum'")
        self.assertIn("simd_sum", self.saved(report))

    def test_a_probe_that_faults_is_told_from_one_that_does_not_compile(self) -> None:
        report = self.selftest(
            SHORTEST,
            steer="quoin_sim_inject_fault(3, 1)",
            QUOIN_METAL_SIM_PROFILE="paravirtual-simd",
        )
        self.assert_mentions(report, "sub_groups: passed; tiles: did not pass\n", "it compiles")
        self.assertIn("simdgroup_load", self.saved(report))

    def test_it_goes_on_after_a_gpu_error_and_saves_the_msl(self) -> None:
        for error, code in ((2, "WATCHDOG"), (3, "DEVICE_FAULT"), (11, "DEVICE_LOST")):
            with self.subTest(code):
                report = self.selftest(SHORTEST, 1, f"quoin_sim_inject_fault({error}, 1)")
                (self.folder / "once").rmdir()
                self.assertRegex(report, f"many groups +FAILED\n +QUOIN_{code} instead")
                self.assertTrue(report.endswith("1 passed, 1 failed, 0 skipped\n"), report)
                self.assert_mentions(self.saved(report), "metal_stdlib", "1664525")

    def test_a_crash_while_the_device_opens_is_reported(self) -> None:
        report = self.selftest(SHORTEST, 1, "abort()")
        self.assertRegex(report, r"\nFAILED: opening the device crashed: Abort.*\n$")


if __name__ == "__main__":
    main()
