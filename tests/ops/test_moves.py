"""convert, sort, select and random agree with NumPy."""

from __future__ import annotations

import itertools
import zlib
from typing import Any

import numpy as np
from arrays import EPSILON, STORED, THOROUGH, Array, Case, encode, rounded

from binding import DISTRIBUTIONS, INTEGERS, REALS, SIZES, TYPES, RandomDesc, SortDesc
from harness import main


class Convert(Case):
    needs_sub_groups = False

    def converted(self, x: Array, kind: str) -> Any:
        """A real becomes the nearest integer towards 0 that fits, and a NaN becomes 0."""
        if x.kind not in REALS or kind in REALS:
            return rounded(x.values, kind)
        limits = np.iinfo(STORED[kind])
        whole = np.nan_to_num(x.values, nan=0, posinf=1e30, neginf=-1e30)
        fitted = [min(max(int(v), limits.min), limits.max) for v in whole.flat]
        return np.array(fitted, STORED[kind]).reshape(x.shape)

    def test_between_all_types_and_strides(self) -> None:
        pairs = list(zip(TYPES, TYPES[5:] + TYPES[:5]))
        for old, new in self.cases(list(itertools.product(TYPES, TYPES)) if THOROUGH else pairs):
            shape = (*self.shape(self.pick(0, 1, 2)), self.pick(1, 16, 37), self.pick(3, 16, 70))
            values = self.numbers(old, shape, True) * (300 if old in REALS else 1)
            x, y = self.array(old, values), self.output(new, shape)
            self.run_operation("convert", y, x)
            self.expect(y, self.converted(x, new))

    def test_transposes(self) -> None:
        cases = [("float", 132, 68), ("float", 131, 65), ("long", 70, 72), ("uchar", 72, 64)]
        for kind, rows, columns in self.cases(cases):
            values = self.numbers(kind, (2, rows, columns))
            x = Array(self.device, kind, values.shape, [rows * columns, 1, rows], 0, values)
            y = self.output(kind, values.shape, "packed")
            self.run_operation("convert", y, x)
            self.expect(y, x.values)

    def test_broadcasts_and_empty_tensors(self) -> None:
        shapes = [((), (2, 3)), ((3, 1), (2, 3, 4)), ((1,), (0,)), ((), ()), ((2,) * 8, (2,) * 8)]
        for old, new in self.cases(shapes):
            x, y = self.array("int", self.numbers("int", old)), self.output("int", new)
            self.run_operation("convert", y, x)
            self.expect(y, np.broadcast_to(x.values, new))

    def test_an_output_may_overlap_its_input(self) -> None:
        for _ in self.cases():
            x = self.array("float", self.numbers("float", (70, 70)), "packed")
            self.run_operation("convert", x, x.memory.tensor("float", (70, 70), (1, 70)))
            self.expect(x, x.values.T)

    def test_an_input_may_begin_at_any_byte(self) -> None:
        for _ in self.cases():
            x = Array(self.device, "float", (5, 6), (7, 1), 3, self.numbers("float", (5, 6)))
            y = self.output("float", (5, 6), "packed")
            self.run_operation("convert", y, x)
            self.expect(y, x.values)


class Sort(Case):
    def check(self, kind: str, value_kind: str | None, n: int, layout: str | None = None) -> None:
        numbers = self.numbers(kind, [n], True)
        keys = self.array(kind, self.random.choice(numbers, n) if n else numbers, layout)
        descending, in_place = self.pick(False, True), self.pick(False, True)
        inputs = [keys] + ([self.array(value_kind, np.arange(n), layout)] if value_kind else [])
        outputs = inputs if in_place else [self.output(x.kind, [n], layout) for x in inputs]
        name = "sort_pairs" if value_kind else "sort"
        self.run_operation(name, *outputs, *inputs, SortDesc(descending))
        order = np.argsort(keys.values, kind="stable")
        if descending:
            order = (n - 1 - np.argsort(keys.values[::-1], kind="stable"))[::-1]
        for y, x in zip(outputs, inputs):
            self.expect(y, x.values[order])
        self.assertTrue(
            np.array_equal(np.signbit(outputs[0].read()), np.signbit(keys.values[order]))
        )

    def test_every_type_of_key(self) -> None:
        for kind in self.cases(TYPES, 4):
            value_kind = self.pick(None, *self.device.types(TYPES))
            self.check(kind, value_kind, self.pick(2, 33, 1000, 4097, 20_000))

    def test_groups_of_several_tiles(self) -> None:
        for n in self.cases([100_003, 14_000_001] if THOROUGH else [100_003]):
            self.check("float", "uint", n, "packed")

    def test_empty_and_single_inputs(self) -> None:
        for n in self.cases([0, 1]):
            self.check("float", "uint", n, "packed")


class Select(Case):
    def check(self, kind: str, shape: Any, share: float, flag_kind: str = "uchar") -> None:
        x = self.array(kind, self.numbers(kind, shape, True))
        is_set = self.random.random(shape) < share
        top_bit = encode(1 << 8 * SIZES[flag_kind] - 1, flag_kind)
        flags = self.array(flag_kind, np.where(is_set, top_bit, top_bit * 0))
        y = self.output(kind, [self.pick(x.values.size, int(is_set.sum()))])
        count = self.output(self.pick("int", "ulong") if THOROUGH else "int", [])
        self.run_operation("select", y, count, x, flags)
        self.expect(count, is_set.sum())
        np.testing.assert_array_equal(y.read()[: is_set.sum()], x.values[is_set], self.note)

    def test_every_type_and_share(self) -> None:
        for kind in self.cases(TYPES, 3):
            shape = (*self.shape(self.pick(0, 1)), self.pick(1, 31, 1000, 70_001))
            flag_kind = self.pick(*INTEGERS) if THOROUGH or kind == "float" else "char"
            self.check(kind, shape, self.pick(0, 0.02, 0.5, 1), flag_kind)

    def test_empty_and_single_inputs(self) -> None:
        for shape in self.cases([(0,), (), (2, 0)]):
            self.check("float", shape, 1)


def philox(seed: int, sequence: int, counters: Any) -> Any:
    """Philox4x32-10: four words for each counter."""
    low = np.uint64(0xFFFFFFFF)
    x = [counters & low, counters >> np.uint64(32)]
    x += [np.full_like(counters, word) for word in (sequence & 0xFFFFFFFF, sequence >> 32)]
    for turn in range(10):
        first = np.uint64((seed + turn * 0x9E3779B9) & 0xFFFFFFFF)
        second = np.uint64(((seed >> 32) + turn * 0xBB67AE85) & 0xFFFFFFFF)
        p, q = x[0] * np.uint64(0xD2511F53), x[2] * np.uint64(0xCD9E8D57)
        x = [
            q >> np.uint64(32) ^ x[1] ^ first,
            q & low,
            p >> np.uint64(32) ^ x[3] ^ second,
            p & low,
        ]
    return np.stack(x, -1).astype("u4")


class Random(Case):
    needs_sub_groups = False

    def draw(self, kind: str, distribution: str, shape: Any) -> tuple[Array, Any]:
        """The tensor, and the words that it was made from."""
        seed, sequence = (int(x) for x in self.numbers("ulong", [2]))
        y = self.output(kind, shape)
        self.run_operation(
            "random", y, RandomDesc(DISTRIBUTIONS.index(distribution), seed, sequence)
        )
        words = philox(seed, sequence, np.arange(y.values.size, dtype="u8")).ravel()
        return y, words.view("u8") if kind == "double" else words

    def test_the_model_gives_the_published_answers(self) -> None:
        """From Random123, by Salmon, Moraes, Dror and Shaw."""
        counter = np.array([0x85A308D3243F6A88], "u8")
        found = philox(0x299F31D0A4093822, 0x0370734413198A2E, counter)
        self.assertEqual(found.tolist(), [[0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]])

    def test_bits_are_philox_in_row_major_order(self) -> None:
        for kind in self.cases(INTEGERS, 2):
            y, words = self.draw(kind, "bits", self.pick((), (0,), (3, 7), (5, 2001)))
            self.expect(y, words.view(STORED[kind])[: y.values.size].reshape(y.shape))

    def test_uniform_numbers_are_the_top_bits(self) -> None:
        for kind in self.cases(REALS):
            y, words = self.draw(kind, "uniform", (3, 3333))
            step = EPSILON[kind] / 2
            top = words >> words.dtype.type(8 * words.itemsize + np.log2(step))
            self.expect(y, (top * step)[:9999].reshape(y.shape))

    def test_normal_numbers_follow_box_and_muller(self) -> None:
        for kind in self.cases(REALS):
            y, words = self.draw(kind, "normal", (3, 3333))
            real = np.float64 if kind == "double" else np.float32
            unit = 0.5 ** (8 * words.itemsize)
            radius = np.sqrt(-2 * np.log((words[::2].astype(real) + real(0.5)).astype("f8") * unit))
            angle = 2 * np.pi * (words[1::2] * unit)
            points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1).ravel()
            self.expect(y, points[:9999].reshape(y.shape), 32 * np.finfo(real).eps)

    def test_normal_numbers_have_the_same_bits_everywhere(self) -> None:
        recorded = {"float": 1568973412, "double": 1122777754}
        for kind in self.cases(list(recorded)):
            y = self.output(kind, [100_000], "packed")
            self.run_operation("random", y, RandomDesc(1, 2027, 1))
            self.assertEqual(zlib.crc32(y.tensor.read()), recorded[kind], self.note)


if __name__ == "__main__":
    main()
