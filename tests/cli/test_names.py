"""A name, a string, a path or an option never becomes emitted code or a word of a command."""

from __future__ import annotations

import json
import os
import shutil

from harness import CC, QUOIN, Case, main

TEMPLATE = """\
#line 1 "{text}"
typedef struct {{ int {field}; }} {record};
int {helper}(int a) {{ return a * 3; }}
kernel void {kernel}(global int *{parameter}) {{
    {record} {variable} = {{get_global_id(0)}};
    assert({variable}.{field} >= 0 && "{text}");
    printf("{text}");
    {parameter}[{variable}.{field}] = {helper}({variable}.{field}) + 1;
}}
"""
PLAIN = TEMPLATE.format(
    text="t", field="f", record="r", helper="h", kernel="k", parameter="p", variable="v"
)
# Each means something to C, CUDA C++ or MSL, or to what Quoin emits.
AWKWARD = TEMPLATE.format(
    text=r"\"); } */ \n#error injected\n /*",
    field="threadIdx",
    record="template",
    helper="quoin_main",
    kernel="class",
    parameter="device",
    variable="q_arguments",
)
SHELL_WORDS = "a b;touch made '\"$(touch made)`touch made` -o made"


class Names(Case):
    def test_the_emitted_code_does_not_depend_on_names_or_strings(self) -> None:
        plain, awkward = self.write("k.cl", PLAIN), self.write("*.\n#error.cl", AWKWARD)
        options = ("-D", "UNUSED=*/ } #error injected", "-I", SHELL_WORDS)
        for target in ("cpu", "cuda", "metal"):
            with self.subTest(target):
                expected = self.call(QUOIN, "emit", "--target", target, plain).stdout
                text = self.call(QUOIN, "emit", "--target", target, awkward, *options).stdout
                self.assertEqual(text, expected)

    def test_paths_reach_the_c_compiler_whole(self) -> None:
        path = self.write(f"{SHELL_WORDS}/{SHELL_WORDS}.cl", AWKWARD)
        compiler = path.with_name(SHELL_WORDS)
        compiler.write_text(f'#!/bin/sh\nexec "{shutil.which(CC)}" "$@"\n')
        compiler.chmod(0o700)
        trace = path.with_suffix(".json")
        done = self.call(
            *(QUOIN, "run", path, "--items", "2", "device=zeros:2"),
            QUOIN_DEVICE="cpu",
            QUOIN_CC=str(compiler),
            QUOIN_CACHE_DIR=str(path.with_suffix(".cache")),
            QUOIN_TRACE=str(trace),
            TMPDIR=str(path.parent),
        )
        self.assertIn("device: int32 (2,) 1 4\n", done.stdout)
        self.assertIn("class", json.dumps(json.loads(trace.read_text())))
        self.assertEqual(list(self.folder.rglob("made")), [])

    def test_a_privileged_program_takes_no_compiler_from_its_caller(self) -> None:
        if os.geteuid() or os.statvfs(self.folder).f_flag & os.ST_NOSUID:
            self.skipTest("only root can make a set-gid program, where the file system allows one")
        program = self.write("quoin", QUOIN.read_bytes())
        os.chown(program, -1, os.getegid() + 1)
        program.chmod(0o2710)
        words = ("run", "--device", "cpu", self.write("k.cl", PLAIN), "--items", "2", "p=zeros:2")
        self.call(QUOIN, *words, status=1, QUOIN_CC="false", QUOIN_CACHE_DIR="")
        done = self.call(program, *words, QUOIN_CC="false", QUOIN_CACHE_DIR="")
        self.assertIn("p: int32 (2,) 1 4\n", done.stdout)


if __name__ == "__main__":
    main()
