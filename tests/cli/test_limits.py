"""A program far past a limit is refused by name and line, without much memory."""

from __future__ import annotations

import re
import subprocess

from harness import QUOIN, Case, main

CAPPED = ("sh", "-c", 'ulimit -v 2097152 && exec "$@"', "sh", QUOIN)
KERNEL = "kernel void k(global int *p, int x) {{\n{}\n}}\n"


def chain(first: str, step: str, count: int) -> str:
    """Lines that each build on the one before: {0} is a line's number, and {1} that of the last."""
    return first + "\n" + "".join(step.format(i + 1, i) + "\n" for i in range(count))


def doubling_calls(first: str) -> str:
    """A barrier in the first function keeps any of them from staying a call."""
    step = "void f{0}(global int *p) {{ f{1}(p); f{1}(p); }}"
    return chain(f"void f0(global int *p) {{ {first} }}", step, 60) + KERNEL.format("f60(p);")


def any_of_many_buffers(body: str) -> str:
    parameters = "".join(f"global int *a{i}, " for i in range(500))
    choices = "".join(f"if (x == {i}) p = a{i};" for i in range(500))
    return f"kernel void k({parameters}int x) {{ global int *p = 0; {choices} {body} *a0 = x; }}"


PROGRAMS = {
    "includes": ('#include "k.cl"\n', "64"),
    "tokens": (";" * (20 << 20), "4000000"),
    "doubling macros": (chain("#define M0 x", "#define M{0} M{1} M{1}", 60) + "M60", "000000"),
    "empty macros": (chain("#define M0", "#define M{0} M{1} M{1}", 60) + "M60", "8000000"),
    "doubling arguments": ("#define M(a) a a\n" + "M(" * 60 + "x" + ")" * 60, "000000"),
    "pasting": ("#define P(a) a##a\n#define M(a) P(a)\n" + "M(" * 60 + "x" + ")" * 60, "8000000"),
    "nesting": (KERNEL.format("{" * 1000000), "256"),
    "operations": (KERNEL.format("long16 v = x;" + "v *= v;" * 400000), "2097152"),
    "inlining": (doubling_calls("p[*p]++; barrier(0);"), "500000"),
    "inlining nothing": (doubling_calls("int no = 0; if (no) barrier(0);"), "500000"),
    "a chain of calls": (
        chain("int f0(int x) { return x; }", "int f{0}(int x) {{ return f{1}(x) + 1; }}", 220000)
        + KERNEL.format("*p = f220000(x);"),
        "600",
    ),
    "cases": (any_of_many_buffers("x = p[x];" * 3000), "1000000"),
    "targets": (any_of_many_buffers("p += *a0;" * 30000 + "x = *p;"), "4000000"),
    "arguments": ("typedef struct { int a[99999]; } s;\nkernel void k(s a) {}", "65536 bytes"),
}


class Limits(Case):
    def test_each_refusal_fits_in_2_gb(self) -> None:
        if subprocess.run([*CAPPED, "--version"], capture_output=True, check=False).returncode:
            self.skipTest("this build cannot start under a cap on memory; sanitizers need more")
        for name, (source, limit) in PROGRAMS.items():
            with self.subTest(name):
                self.write("k.cl", source)
                done = self.call(*CAPPED, "emit", "--target", "cpu", "-o", "k.c", "k.cl", status=1)
                self.assertRegex(done.stderr, rf"k\.cl:\d+.*limit.*{re.escape(limit)}")

    def test_a_file_that_is_too_long_is_named(self) -> None:
        done = self.call(QUOIN, "check", self.write("k.cl", " " * (33 << 20)), status=1)
        self.assert_mentions(done.stderr, "k.cl", "limit of 32 MiB")


if __name__ == "__main__":
    main()
