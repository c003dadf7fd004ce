"""quoin's help, check, emit, devices, selftest and cache, as a user calls them."""

from __future__ import annotations

import json

from harness import CC, QUOIN, Case, main

COMMANDS = ("devices", "selftest", "run", "check", "emit", "cache")

FILL = """\
#include "value.h"
// A comment.
#define STORE(p) \\
    p[get_global_id(0)] = VALUE
kernel void fill(global int *out) { STORE(out); }
"""

BROKEN = """\
// A comment.
kernel void k(global int *out) {
    out[0] = missing;
}
"""


def untidy(text: str) -> dict[str, bytes]:
    """The text as editors on other systems save it."""
    return {
        "crlf": text.replace("\n", "\r\n").encode(),
        "byte-order mark": text.encode("utf-8-sig"),
        "latin-1": text.replace("A comment.", "Gr\xf6\xdfe \xe9\xff").encode("latin-1"),
        "no last newline": text.rstrip("\n").encode(),
        "données d'été": text.encode(),
    }


class Calls(Case):
    def test_help_lists_and_describes_every_command(self) -> None:
        self.assert_mentions(self.call(QUOIN, "--help").stdout, *COMMANDS)
        for command in COMMANDS:
            text = self.call(QUOIN, command, "--help").stdout
            self.assertTrue(text.startswith(f"usage: quoin {command}"))
            self.assertEqual(self.call(QUOIN, "help", command).stdout, text)

    def test_the_version_has_three_parts(self) -> None:
        self.assertRegex(self.call(QUOIN, "--version").stdout, r"^quoin \d+\.\d+\.\d+\n$")

    def test_a_wrong_call_exits_with_2_and_names_the_mistake(self) -> None:
        self.write("k.cl", "kernel void k(void) {}")
        for words, part in (
            ("", "usage"),
            ("frobnicate", "frobnicate"),
            ("check", "needs a file"),
            ("check k.cl --json", "--json"),
            ("check k.cl -D", "needs a value"),
            ("check k.cl --options -cl-nonsense", "-cl-nonsense"),
            ("check --explain --target ir k.cl", "metal, cuda or cpu"),
            ("emit k.cl", "--target"),
            ("emit --target vulkan k.cl", "vulkan"),
            ("emit --target ir k.cl extra.cl", "extra.cl"),
            ("emit --target ir --bounds maybe k.cl", "maybe"),
            ("emit --target cuda --after inline k.cl", "--after needs --target ir"),
            ("emit --target cuda --ir-target cuda k.cl", "--ir-target needs --target ir"),
            ("emit --target ir --ir-target ir k.cl", "metal, cuda or cpu"),
            ("emit --target ir --ir-target vulkan k.cl", "vulkan"),
            ("emit --target ir --after polish k.cl", "entry, outline, inline"),
            ("emit --target ir --after coarsen k.cl", "no pass 'coarsen' for cpu"),
            ("emit --target ir --after inline:0 k.cl", "run number"),
            ("emit --target ir --after inline:1x k.cl", "run number"),
            ("emit --target ir --after inline:2 k.cl", "no run 2"),
            ("cache shred", "shred"),
            ("selftest --long 0", "--long"),
            ("selftest --long nan", "nan"),
            ("selftest --long 5s", "5s"),
            ("selftest --long 601", "up to 600"),
            ("selftest --only runtime,run", "miscompiles"),
            ("selftest --only runtime,", "--only"),
            ("selftest --save=", "--save"),
            ("selftest --resume=1,2", "--resume"),
            ("run k.cl", "--items"),
            ("run k.cl --items 1 --groups 1", "--items"),
            ("run k.cl --items -4", "-4"),
            ("run k.cl --items 1,2,3,4", "1,2,3,4"),
            ("run k.cl --items 99999999999999999999", "9999"),
            ("run k.cl --items 1 --repeat 0", "--repeat"),
        ):
            with self.subTest(words):
                done = self.call(QUOIN, *words.split(), status=2)
                self.assertIn(part, done.stderr)
                self.assertEqual(done.stdout, "")


class Translation(Case):
    def test_check_is_silent_on_a_good_file(self) -> None:
        self.write("k.cl", FILL)
        self.write('a "folder"/value.h', "#define VALUE (FIRST)\n")
        done = self.call(QUOIN, "check", "-I", 'a "folder"', "-DFIRST=1 + 'a'", "k.cl")
        self.assertEqual(done.stdout + done.stderr, "")

    def test_check_reports_each_bad_file(self) -> None:
        self.write("a.cl", BROKEN)
        text = self.call(QUOIN, "check", "a.cl", "absent.cl", status=1).stderr
        self.assertRegex(text, r"(?m)^a\.cl:3:14: error")
        self.assert_mentions(text, "out[0] = missing;", "^", "absent.cl")

    def test_check_finds_what_a_target_lacks(self) -> None:
        self.write("k.cl", "kernel void k(global float *p) {\n    double d = *p; *p = d * d;\n}\n")
        self.call(QUOIN, "check", "--target", "cuda", "k.cl")
        text = self.call(QUOIN, "check", "--target", "metal", "k.cl", status=1).stderr
        self.assert_mentions(text, "k.cl:2", "double")

    def test_explain_lists_what_stays_checked_and_why(self) -> None:
        self.write(
            "k.cl",
            "kernel void plain(global int *y, int n) {\n"
            "    if (get_global_id(0) < n) y[get_global_id(0)] = 1;\n"
            "}\n"
            "kernel void rows(global int *y, global const int *start, global const int *x) {\n"
            "    for (int i = start[0]; i < start[1]; i++)\n"
            "        y[0] += x[i];\n"
            "    local int near[32];\n"
            "    near[get_local_id(0)] = y[(int)sqrt((float)get_global_id(0))];\n"
            "    y[1] = start[x[0] % 64];\n"
            "}\n",
        )
        lines = self.call(QUOIN, "check", "--explain", "k.cl").stdout.splitlines()
        expected = (
            "kernel 'plain' keeps no check",
            "k.cl:6:17: kernel 'rows' checks this read of 'x': .* data from 'start' .line 5.",
            "k.cl:8:5: .* write to 'near': its index may be past the end",
            "k.cl:8:29: .* read of 'y': its index comes from a floating-point value .line 8.",
            "k.cl:9:12: .* read of 'start': its index may be negative",
        )
        self.assertEqual(len(lines), len(expected), lines)
        for line, pattern in zip(lines, expected):
            self.assertRegex(line, f"^{pattern}$")
        narrow = ("--kernel", "rows", "--group-size", "32", "--target", "cuda")
        text = self.call(QUOIN, "check", "--explain", *narrow, "k.cl").stdout
        self.assertIn("one check serves all the trips", text)
        self.assertNotRegex(text, "near|plain")

        emit = (QUOIN, "emit", "--target", "ir", "--kernel", "plain", "k.cl")
        self.assertIn("check bounds", self.call(*emit).stdout)
        self.assertNotIn("check bounds", self.call(*emit, "--proved").stdout)

    def test_emit_speaks_each_targets_language(self) -> None:
        self.write("k.cl", FILL)
        self.write("value.h", "#define VALUE 12345\n")
        for target, part in (("metal", "[[buffer("), ("cuda", "__global__"), ("ir", "store")):
            text = self.call(QUOIN, "emit", "--target", target, "k.cl").stdout
            self.assertIn(part, text)
        self.assertEqual(self.call(QUOIN, "emit", "--target=cpu", "k.cl", "-o", "k.c").stdout, "")
        self.call(CC, "-march=native", "-fsyntax-only", "k.c")

    def test_emit_shows_the_ir_after_each_pass_that_it_lists(self) -> None:
        self.write("k.cl", "kernel void k(global int *p) { p[get_global_id(0)] = 1; }")
        for target, last in (
            ("cpu", "hoist-extracts"),
            ("cuda", "coarsen"),
            ("metal", "flatten-exits"),
        ):
            emit = (QUOIN, "emit", "--target", "ir", "--ir-target", target, "k.cl", "--after")
            listed = self.call(*emit, "?", status=2).stderr.partition("its passes are ")[2]
            names = listed.splitlines()[0].split(", ")
            self.assertEqual(names[-1], last)
            everything = self.call(*emit, "all").stdout
            for name in names:
                with self.subTest(target=target, name=name):
                    text = self.call(*emit, name).stdout
                    if name in ("unroll-outer", "copy-members", "link-calls"):
                        self.assertIn("does not run", text)
                        continue
                    first = self.call(*emit, f"{name}:1").stdout
                    self.assertRegex(first, rf"(?s)^; after {name}:1\n.*store")
                    self.assertEqual(first.count("; after"), 1)
                    self.assertTrue(text.startswith(first))
                    self.assertIn(first, everything)

    def test_the_ir_before_a_pass_that_fails_comes_with_the_error(self) -> None:
        self.write(
            "k.cl",
            "kernel void k(global float *c, int n) {"
            "    quoin_tile_c t[2] = {quoin_tile_fill(0), quoin_tile_fill(1)};"
            "    quoin_tile_store(c, 16, t[n]); }",
        )
        emit = (QUOIN, "emit", "--target", "ir", "k.cl")
        error = self.call(*emit, status=1).stderr.splitlines()[0]
        done = self.call(*emit, "--after", "inline", status=1)
        self.assert_mentions(done.stderr, "; after inline:1\n", "tile_store", error)

    def test_the_ir_is_the_cpus_unless_another_target_is_named(self) -> None:
        self.write("k.cl", "kernel void k(global float *p) { *p = native_sin(*p); }")
        emit = (QUOIN, "emit", "--target", "ir", "k.cl")
        self.assertEqual(self.call(*emit).stdout, self.call(*emit, "--ir-target", "cpu").stdout)
        self.assertNotIn("native", self.call(*emit).stdout)
        self.assertIn("__sinf", self.call(*emit, "--ir-target", "cuda").stdout)
        self.assertIn("fast::sin", self.call(*emit, "--ir-target", "metal").stdout)

    def test_emit_says_that_a_file_has_no_kernels(self) -> None:
        done = self.call(QUOIN, "emit", "--target", "ir", self.write("k.cl", ""), status=1)
        self.assertIn("no kernels", done.stderr)

    def test_a_failed_emit_leaves_its_output_file_alone(self) -> None:
        self.write("k.cl", BROKEN)
        output = self.write("k.metal", "earlier")
        self.call(QUOIN, "emit", "--target", "metal", "k.cl", "-o", output, status=1)
        self.assertEqual(output.read_text(), "earlier")

    def test_untidy_files_give_the_results_of_clean_ones(self) -> None:
        headers = untidy("// A comment.\n#define VALUE (100 * __LINE__ + 7)\n")
        for name, content in untidy(FILL).items():
            with self.subTest(name):
                path = self.write(f"{name}/{name}.cl", content)
                self.write(f"{name}/value.h", headers[name])
                done = self.call(QUOIN, "run", path, "--items", "2", "out=zeros:2")
                self.assertIn("out: int32 (2,) 507 507\n", done.stdout)
                self.assertEqual(done.stderr, "")

    def test_untidy_files_give_the_errors_of_clean_ones(self) -> None:
        clean = self.call(QUOIN, "check", self.write("k.cl", BROKEN), status=1).stderr
        for name, content in untidy(BROKEN).items():
            with self.subTest(name):
                done = self.call(QUOIN, "check", self.write("k.cl", content), status=1)
                self.assertEqual(done.stderr, clean)


class Devices(Case):
    def test_every_back_end_is_present_or_has_a_reason(self) -> None:
        entries = json.loads(self.call(QUOIN, "devices", "--json").stdout)
        text = self.call(QUOIN, "devices").stdout
        self.assertEqual({e["name"].split(":")[0] for e in entries}, {"metal", "cuda", "cpu"})
        for entry in entries:
            detail = entry["description" if entry["present"] else "reason"]
            self.assertNotEqual(detail, "")
            self.assert_mentions(text, entry["name"], detail)
        cpu = next(e for e in entries if e.get("backend") == "cpu")
        self.assertEqual(cpu["sub_group_size"], 32)
        self.assertIn("double", cpu["features"])

    def test_the_selftest_fails_on_a_device_that_is_absent(self) -> None:
        text = self.call(QUOIN, "selftest", "--device", "cuda:99", status=1).stdout
        self.assert_mentions(text, "FAILED", "cuda")

    def test_the_selftest_reports_a_device_that_cannot_compile(self) -> None:
        done = self.call(QUOIN, "selftest", "--device", "cpu", status=1, QUOIN_CC="/absent/cc")
        self.assert_mentions(done.stdout, "FAILED", "QUOIN_CC=/absent/cc")


class Cache(Case):
    def test_info_counts_entries_and_clear_removes_nothing_else(self) -> None:
        cache = str(self.folder / "cache")
        self.write("k.cl", "kernel void k(global int *p) { *p = 5; }")
        run = (QUOIN, "run", "k.cl", "--device", "cpu", "--items", "1", "p=zeros:1")
        self.assertRegex(self.call(QUOIN, "cache", QUOIN_CACHE_DIR=cache).stdout, "kernels +0\n")
        self.call(*run, QUOIN_CACHE_DIR=cache)
        text = self.call(QUOIN, "cache", "info", QUOIN_CACHE_DIR=cache).stdout
        self.assertRegex(text, "kernels +1\n")
        self.assertIn(cache, text)

        # With the kernel in the cache, no C compiler is needed.
        self.assertIn("(1,) 5\n", self.call(*run, QUOIN_CACHE_DIR=cache, PATH="/absent").stdout)

        notes = self.write("cache/notes.txt", "mine")
        text = self.call(QUOIN, "cache", "clear", QUOIN_CACHE_DIR=cache).stdout
        self.assertRegex(text, "kernels +0\n")
        self.assertEqual(notes.read_text(), "mine")


if __name__ == "__main__":
    main()
