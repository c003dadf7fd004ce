"""What ctest shows for tests that skip, in a small project that adds its tests as Quoin does."""

from __future__ import annotations

import os
import re
import sys

from harness import CC, SOURCE, Case, main

# Runs a case for each letter of its first argument, and exits with the second if there is one.
PROGRAM = r"""
#include <signal.h>
#include <stdlib.h>
#include "testing.h"
static void passes(void **state) {}
static void fails(void **state) { fail(); }
static void exits(void **state) { exit(0); }
static void skips(void **state) { print_message("skipped: the moon is down\n"); skip(); }
int main(int argc, char **argv) {
    static struct CMUnitTest tests[256];
    const struct CMUnitTest kinds[] = {['p'] = cmocka_unit_test(passes),
        ['f'] = cmocka_unit_test(fails), ['e'] = cmocka_unit_test(exits),
        ['s'] = cmocka_unit_test(skips)};
    size_t count = strlen(argv[1]);
    for (size_t i = 0; i < count; i++)
        tests[i] = kinds[(int)argv[1][i]];
    print_message("On abacus: skipped: it has no beads\nOn cpu (a processor)\n");
    int status = _cmocka_run_group_tests("group", tests, count, NULL, NULL);
    if (argc > 2 && atoi(argv[2]) < 0)
        raise(-atoi(argv[2]));
    return argc > 2 ? atoi(argv[2]) : status;
}
"""

SCRIPT = """
from harness import Case, main
class Cases(Case):
    def passes(self): pass
    def fails(self): self.fail()
    def skips(self): self.skipTest("the tide\\nis out")
    def skips_a_part(self):
        with self.subTest("low"): self.skips()
        with self.subTest("high"): pass
    {}
main()
"""

PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(sample C)
set(QUOIN_BUILD_TESTS ON)
include("${SOURCE}/cmake/Tests.cmake")
add_executable(program program.c)
target_include_directories(program PRIVATE "${SOURCE}/tests" "$ENV{TEST_CMOCKA_INCLUDE_DIR}")
target_link_libraries(program "$ENV{TEST_CMOCKA_LIBRARY}")
"""


class Reports(Case):
    def given_tests(self, *lines: str) -> None:
        self.write("a project/program.c", PROGRAM)
        self.write("a project/CMakeLists.txt", PROJECT + "\n".join(lines))
        settings = (f"-DSOURCE={SOURCE}", f"-DQUOIN_PYTHON={sys.executable}")
        self.call("cmake", "-S", "a project", "-B", "a build", *settings, CC=CC)
        self.call("cmake", "--build", "a build")

    def python_test(self, name: str, *cases: str) -> str:
        body = "; ".join(f"test_{case} = {case}" for case in cases)
        return f'quoin_python_test({name} py "{self.write(f"{name}.py", SCRIPT.format(body))}")'

    def expect(self, verdicts: dict[str, str], *words: str, **environment: str) -> str:
        """Runs ctest, and gives what it prints."""
        status = 0 if set(verdicts.values()) <= {"Passed", "Skipped"} else 8
        done = self.call("ctest", "--test-dir", "a build", *words, status=status, **environment)
        found = re.findall(r"Test +#\d+: (\w+) \.+[ *]*(\w+)", done.stdout)
        self.assertEqual(dict(found), verdicts, done.stdout)
        return done.stdout

    def test_skips_show_with_their_reasons_and_hide_no_pass(self) -> None:
        self.given_tests(
            "quoin_test(none c program pp)",
            "quoin_test(some c program psp)",
            "quoin_test(every c program ss)",
            'quoin_skipped_test(unbuilt c "it needs a loom")',
        )
        verdicts = {"none": "Passed", "some": "Passed", "every": "Skipped", "unbuilt": "Skipped"}
        self.assert_mentions(
            self.expect({**verdicts, "c_skips": "Skipped"}, CMOCKA_MESSAGE_OUTPUT="TAP"),
            "some (other cases that passed: 2)\n    skips [cpu]: the moon is down\n",
            "unbuilt\n    all cases: it needs a loom\n",
            "abacus: it has no beads\n",
        )
        self.expect({"some": "Passed", "c_skips": "Skipped"}, "-R", "some")
        self.assertNotIn("moon", self.expect({"none": "Passed", "c_skips": "Passed"}, "-R", "none"))

        verdicts.update(every="Failed", c_skips="Skipped")
        self.expect(verdicts, QUOIN_TEST_MAY_SKIP="un.*")

    def test_pythons_skips_show_too(self) -> None:
        self.given_tests(
            self.python_test("some", "passes", "skips"),
            self.python_test("part", "skips_a_part"),
            self.python_test("every", "skips"),
            self.python_test("failing", "fails", "skips"),
            self.python_test("empty"),
        )
        verdicts = {"some": "Passed", "part": "Passed", "every": "Skipped", "py_skips": "Skipped"}
        self.assert_mentions(
            self.expect({**verdicts, "failing": "Failed", "empty": "Failed"}),
            "some (other cases that passed: 1)\n    Cases.test_skips: the tide is out\n",
            "Cases.test_skips_a_part [low]: the tide is out\n",
        )

    def test_a_failure_is_never_taken_for_a_skip_or_a_pass(self) -> None:
        arguments = {
            "beside_a_skip": "sf",
            "as_many_as_the_skip_status": "f" * 77,
            "as_many_as_wrap_to_zero": "f" * 256,
            "after_the_last_case": "s 1",
            "in_the_middle_of_a_case": "pe",
        }
        self.given_tests(
            *(f"quoin_test({name} c program {words})" for name, words in arguments.items()),
            "quoin_test(absent c ./no-such-program)",
            "quoin_test(killed c program s -9)",
            "set_tests_properties(killed PROPERTIES PASS_REGULAR_EXPRESSION moon)",
        )
        verdicts = dict.fromkeys([*arguments, "absent"], "Failed")
        self.expect({**verdicts, "killed": "Subprocess", "c_skips": "Passed"})


if __name__ == "__main__":
    os.environ.pop("QUOIN_TEST_MAY_SKIP", None)
    main()
