"""quoin run, on files that NumPy writes and reads."""

from __future__ import annotations

import itertools
import subprocess
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import QUOIN, Case, main

SOURCE = """\
typedef struct { uchar tag; float weights[2]; long id; } item;

kernel void saxpy(global float *y, global const float *x, float a) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}

kernel void keep(global void *data) {}

kernel void mixed(global long *out, global item *items, global const float3 *points, item one,
                  char c, ulong u, int3 v, half h, local int *cells, global int *absent) {
    cells[1] = c;
    items[1].weights[1] += items[1].id + one.weights[0];
    out[0] = cells[1];
    out[1] = u;
    out[2] = v.x + 10 * v.y + 100 * v.z;
    out[3] = 4 * h;
    out[4] = points[1].z + 100 * quoin_rank(points) + 1000 * quoin_shape(points, 0);
    out[5] = !absent;
}
"""

SAXPY = ("saxpy", "--items", "6", "y=zeros:6", "a=1")


def item_type(order: str) -> np.dtype[Any]:
    fields = [("标签", "u1"), ("weights", order + "f4", (2,)), ("id", order + "i8")]
    return np.dtype(fields, align=True)


class Run(Case):
    def setUp(self) -> None:
        super().setUp()
        self.write("k.cl", SOURCE)

    def run_kernel(self, *words: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.call(QUOIN, "run", "k.cl", *words, status=status)

    def save(self, name: str, array: Any, version: int | None = None) -> None:
        with (self.folder / name).open("wb") as file:
            np.lib.format.write_array(file, np.asanyarray(array), (version, 0) if version else None)

    def load(self, name: str) -> NDArray[Any]:
        array: NDArray[Any] = np.load(self.folder / name)
        return array

    def test_it_saves_outputs_and_prints_time_and_bandwidth(self) -> None:
        x = np.arange(1200, dtype="f4").reshape(30, 40)
        self.save("x é.npy", x)
        self.save("y.npy", np.ones_like(x))
        words = ("saxpy", "--items", "1200", "a=0.5", "x=x é.npy", "y=y.npy", "--repeat", "3")
        text = self.run_kernel(*words, "--save", "y=y.npy").stdout
        np.testing.assert_array_equal(self.load("y.npy"), 1 + x / 2)
        self.assertRegex(text, r"saxpy on \S+: \S+ [um]s, \S+ GB/s over 14.1 KiB")
        self.assertIn("y: float32 (30, 40) 1 1.5 2 2.5", text)

    def test_a_kernel_sees_every_version_order_and_endianness_alike(self) -> None:
        x = np.arange(24, dtype="f4").reshape(2, 3, 4) / 7
        for version, order, endian in itertools.product((1, 2, 3), "CF", "<>"):
            with self.subTest(version=version, order=order, endian=endian):
                stored = x.astype(endian + "f4")
                self.save("x.npy", np.asfortranarray(stored) if order == "F" else stored, version)
                words = ("saxpy", "--items", "24", "y=zeros:2x3x4", "x=x.npy", "a=2")
                self.run_kernel(*words, "--save", "y=y.npy")
                np.testing.assert_array_equal(self.load("y.npy"), 2 * x)

    def test_every_type_and_shape_comes_back_as_it_went_in(self) -> None:
        types = ["?", "i1", ">i2", ">u4", ">i8", ">f2", ">f8", ">c8", "<c16"]
        arrays: list[Any] = [np.arange(6).astype(code).reshape(3, 2).T for code in types]
        arrays += [np.ones(shape, "f4") for shape in ((), (0,), (3, 0, 2), (1,) * 9 + (2,))]
        nested = np.dtype([(("title", "größe"), ">i2"), ("it's", [("a", ">f4", (2, 2))], (2,))])
        arrays.append(np.frombuffer(bytes(range(2 * nested.itemsize)), nested))
        for array in arrays:
            with self.subTest(dtype=array.dtype, shape=array.shape):
                self.save("in.npy", array)
                self.run_kernel("keep", "--items", "1", "data=in.npy", "--save", "data=out.npy")
                result = self.load("out.npy")
                self.assertEqual(result.shape, array.shape)
                self.assertEqual(result.dtype, array.dtype.newbyteorder("<"))
                np.testing.assert_array_equal(result, array)

    def run_mixed(self, status: int = 0, **changes: str) -> subprocess.CompletedProcess[str]:
        self.save("items.npy", np.array([(1, (2, 3), 4), (5, (6, 7), 8)], item_type(">")), 3)
        self.save("one.npy", np.array((0, (100, 0), 0), item_type("<")), 3)
        self.save("points.npy", np.arange(12, dtype="f4").reshape(3, 4))
        given = {"out": "zeros:6", "items": "items.npy", "points": "points.npy", "one": "one.npy"}
        given |= {"c": "-128", "u": "0xffffffffffffffff", "v": "1,-2,03", "h": "2.25f"}
        given |= {"cells": "local:2", "absent": "null", **changes}
        words = ["mixed", "--groups", "1", "--group-size", "1", "--save", "items=after.npy"]
        words += [f"{name}={value}" for name, value in given.items()]
        return self.run_kernel(*words, status=status)

    def test_it_takes_structs_vectors_local_memory_and_null(self) -> None:
        self.assertIn("out: int64 (6,) -128 -1 281 9 3106 1\n", self.run_mixed().stdout)
        self.assertEqual(self.load("after.npy")["weights"].tolist(), [[2, 3], [6, 115]])

    def test_a_value_that_does_not_fit_is_refused_by_name(self) -> None:
        for name, value in (
            ("c", "128"),
            ("c", "1.5"),
            ("u", "-1"),
            ("u", "18446744073709551616"),
            ("v", "1,2"),
            ("v", "1,2,3,4"),
            ("h", "2,5"),
            ("one", "7"),
            ("cells", "8"),
            ("out", "zeros:many"),
            ("out", "zeros:4294967296x4294967296"),
        ):
            with self.subTest(name=name, value=value):
                text = self.run_mixed(2, **{name: value}).stderr
                self.assertIn(f"parameter '{name}'", text)

    def test_packed_triples_are_not_taken_for_float3(self) -> None:
        self.save("packed.npy", np.zeros((4, 3), "f4"))
        self.assert_mentions(self.run_mixed(1, points="packed.npy").stderr, "'points'", "float3")

    def test_a_type_mismatch_names_the_parameter_and_both_types(self) -> None:
        self.save("x.npy", np.arange(6.0))
        text = self.run_kernel(*SAXPY, "x=x.npy", status=1).stderr
        self.assert_mentions(text, "'x'", "float*", "float32", "float64")

    def test_mistaken_names_are_wrong_calls(self) -> None:
        for words, part in (
            (SAXPY, "'x' (float*) needs an argument"),
            ((*SAXPY, "x=null", "z=1"), "it has y, x, a"),
            ((*SAXPY, "x=null", "a=2"), "twice"),
            ((*SAXPY, "x"), "NAME=VALUE"),
            ((*SAXPY, "x=zeros:6", "--save", "a=a.npy"), "not a buffer"),
            ((*SAXPY, "x=zeros:6", "--group-size", "2,2"), "axis 1"),
            (("saxby", "--items", "1"), "saxpy, keep, mixed"),
            (("--items", "1"), "saxpy, keep, mixed"),
        ):
            with self.subTest(words):
                self.assertIn(part, self.run_kernel(*words, status=2).stderr)

    def test_a_file_that_cannot_be_used_is_named_with_the_reason(self) -> None:
        self.save("good.npy", np.zeros(6, "f4"))
        good = (self.folder / "good.npy").read_bytes()
        np.savez(self.folder / "archive.npz", x=np.zeros(6))
        self.save("objects.npy", np.array([{}, None]))
        self.save("text.npy", np.array(["a", "b"]))
        self.write("short.npy", good[:-1])
        self.write("shorter.npy", good[:40])
        self.write("future.npy", good[:6] + b"\x09" + good[7:])
        self.write("huge.npy", good.replace(b"(6,), }" + b" " * 14, b"(600000000000000,), }"))
        self.write("garbled.npy", good.replace(b"shape", b"shale"))
        self.write("table.csv", "1,2,3\n4,5,6\n")
        self.write("folder/file", "")
        for name, part in (
            ("archive.npz", ".npz archive"),
            ("objects.npy", "objects"),
            ("text.npy", "text"),
            ("short.npy", "ends before"),
            ("shorter.npy", "damaged"),
            ("future.npy", "version"),
            ("huge.npy", "ends before"),
            ("garbled.npy", "damaged"),
            ("table.csv", "not a .npy file"),
            ("folder", "directory"),
            ("absent.npy", "No such file"),
        ):
            with self.subTest(name):
                text = self.run_kernel(*SAXPY, f"x={name}", status=1).stderr
                self.assert_mentions(text, f"'{name}'", "'x'", part)

    def test_an_image_is_refused_by_name(self) -> None:
        self.write("k.cl", "kernel void k(image2d_t picture) {}")
        text = self.run_kernel("k", "--items", "1", "picture=zeros:4", status=2).stderr
        self.assert_mentions(text, "'picture' is image2d_t")

    def test_a_failed_launch_saves_nothing(self) -> None:
        earlier = self.write("y.npy", "earlier")
        text = self.run_kernel(*SAXPY, "x=zeros:5", "--save", "y=y.npy", status=1).stderr
        self.assert_mentions(text, "k.cl:4", "'x'")
        self.assertEqual(earlier.read_text(), "earlier")

    def test_a_file_that_cannot_be_saved_is_a_failure(self) -> None:
        text = self.run_kernel(*SAXPY, "x=zeros:6", "--save", "y=absent/y.npy", status=1).stderr
        self.assertIn("absent/y.npy", text)


if __name__ == "__main__":
    main()
