"""reduce, scan, softmax and layer_norm agree with NumPy."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from arrays import STORED, THOROUGH, Array, Case, rounding

from binding import ALL_AXES, REALS, REDUCTIONS, TYPES, LayerNormDesc
from harness import main


def pairs(reductions: tuple[str, ...]) -> list[tuple[str, str]]:
    """Every type and every reduction: in a thorough run, with each other."""
    if THOROUGH:
        return list(itertools.product(TYPES, reductions))
    return [(kind, reductions[(i + i // 6) % len(reductions)]) for i, kind in enumerate(TYPES)]


class Combining(Case):
    def operands(self, kind: str, how: str, shape: Any, specials: bool) -> tuple[Any, str]:
        """Values whose result stays finite, and a type for it."""
        values = self.numbers(kind, shape, specials)
        if how.startswith("arg"):
            ties = np.round(values * 2) if kind in REALS else values // 64 * 64
            return ties, self.pick("int", "uint", "long", "ulong")
        if how in ("min", "max"):
            return values, kind
        if kind in REALS:
            wider = self.pick(kind, "double" if kind == "double" else "float")
            return (np.sign(values) + values / 256 / np.sqrt(1 + values.size), wider)
        return values | 1, self.pick(kind, "ulong" if kind[0] == "u" else "long")

    def expect_combined(self, y: Array, x: Array, how: str, function: Any, n: int) -> None:
        """The function applies a NumPy operator, by its name, to values."""
        if how not in ("sum", "prod"):
            self.expect(y, function(how, x.values))
        elif x.kind not in REALS:
            self.expect(y, function(how, x.values.astype(STORED[y.kind])).astype(STORED[y.kind]))
        else:
            size = function(how, np.nan_to_num(np.abs(x.values), nan=0, posinf=0))
            growth = n if how == "prod" else 4 + np.log2(n + 1)
            self.expect(y, function(how, x.values), size * growth * rounding(x.kind))


class Reduce(Combining):
    def check(self, kind: str, how: str, shape: Any, axis: Any, layout: str | None = None) -> None:
        values, result = self.operands(kind, how, shape, self.pick(False, True))
        x, keeps = self.array(kind, values, layout), self.pick(False, True)
        y = self.output(result, np.sum(values, axis, keepdims=keeps).shape, layout)
        self.run_operation(
            "reduce", y, x, REDUCTIONS.index(how), ALL_AXES if axis is None else axis
        )
        n = values.size if axis is None else shape[axis]
        self.expect_combined(y, x, how, lambda f, v: getattr(np, f)(v, axis, keepdims=keeps), n)

    def test_every_type_along_any_axis(self) -> None:
        for kind, how in self.cases(pairs(REDUCTIONS), 3):
            shape = list(self.shape(self.pick(1, 2, 3, 4)))
            shape[self.random.integers(len(shape))] = self.pick(1, 16, 37, 100, 1000, 5003)
            self.check(kind, how, shape, self.pick(None, *range(-len(shape), len(shape))))

    def test_long_axes_take_several_passes(self) -> None:
        shapes = [((300_000,), 0), ((3, 70_001), 1), ((70_001, 3), 0), ((2, 3000, 100), 1)]
        hows = REDUCTIONS if THOROUGH else ("sum", "argmax")
        for (shape, axis), how in self.cases(list(itertools.product(shapes, hows))):
            self.check("float", how, shape, axis, "packed")

    def test_empty_and_single_inputs(self) -> None:
        shapes = [((0,), 0), ((3, 0), 1), ((0, 3), 0), ((0, 3), 1), ((0, 3), None), ((), None)]
        for shape, axis in self.cases(shapes):
            self.check("float", "sum", shape, axis, "packed")
        for how in self.cases(("prod", "argmin")):
            self.check("int", how, (0, 2) if how == "prod" else (1, 1), 0, "packed")

    def test_the_first_of_equal_elements_and_of_nans_wins(self) -> None:
        for _ in self.cases():
            values = np.full((4, 70_001), -np.inf)
            values[1, [9, 40_000]], values[2, [60_000, 70_000]] = 1, np.nan
            values[2, 3], values[3, -1] = np.inf, 0
            y = self.output("long", [4], "packed")
            self.run_operation("reduce", y, self.array("float", values, "packed"), 5, 1)
            self.expect(y, [0, 9, 60_000, 70_000])

    def test_a_repeated_element_counts_each_time(self) -> None:
        for _ in self.cases():
            x = Array(self.device, "float", [3, 50], [1, 0], 0, [[1], [2], [3]])
            y = self.output("float", [3], "packed")
            self.run_operation("reduce", y, x, 0, 1)
            self.expect(y, [50, 100, 150])


class Scan(Combining):
    def check(self, kind: str, how: str, shape: Any, axis: int, layout: str | None = None) -> None:
        values, result = self.operands(kind, how, shape, self.pick(False, False, True))
        x, exclusive = self.array(kind, values, layout), self.pick(False, True)
        y = x if result == kind and self.pick(False, True) else self.output(result, shape, layout)
        self.run_operation("scan", y, x, REDUCTIONS.index(how), axis, exclusive)
        least, most = (-np.inf, np.inf) if kind in REALS else self.limits(kind)
        operator, identity = {
            "sum": (np.add, 0),
            "prod": (np.multiply, 1),
            "min": (np.minimum, most),
            "max": (np.maximum, least),
        }[how]

        def scan(_: str, v: Any) -> Any:
            if exclusive and v.size:
                v = np.roll(v, 1, axis)
                np.moveaxis(v, axis, 0)[0] = identity
            return operator.accumulate(v, axis)

        self.expect_combined(y, x, how, scan, shape[axis])

    def limits(self, kind: str) -> tuple[int, int]:
        return np.iinfo(STORED[kind]).min, np.iinfo(STORED[kind]).max

    def test_every_type_along_any_axis(self) -> None:
        for kind, how in self.cases(pairs(REDUCTIONS[:4]), 3):
            shape = list(self.shape(self.pick(1, 2, 3)))
            shape[self.random.integers(len(shape))] = self.pick(1, 16, 37, 100, 1000, 5008)
            self.check(kind, how, shape, self.pick(*range(-len(shape), len(shape))))

    def test_long_rows_carry_across_waves(self) -> None:
        cases: list[Any] = [("int", (400_001,)), ("float", (2, 200_000))]
        if THOROUGH:
            cases += [("int", (9_000_000,)), ("ulong", (3, 3_000_001)), ("uchar", (700, 20_000))]
        for kind, shape in self.cases(cases, 2):
            self.check(kind, "sum", shape, -1, "packed")

    def test_empty_and_single_inputs(self) -> None:
        for shape in self.cases([(0,), (3, 0), (0, 3), (1,)]):
            self.check("float", "sum", shape, -1, "packed")


class Normalize(Case):
    def rows(self, kind: str, shape: Any, mean: float, layout: str | None) -> tuple[Array, Array]:
        values = self.numbers(kind, shape) * 3 + mean
        if values.size and len(shape) > 1 and shape[0] >= 5:
            values[0, ..., -1], values[1, ..., 0], values[2] = np.nan, np.inf, -np.inf
            values[3, ..., : shape[-1] * 3 // 4] = -np.inf
        x = self.array(kind, values, layout)
        return x if self.pick(False, True) else self.output(kind, shape, layout), x

    def softmax(self, kind: str, shape: Any, layout: str | None = None) -> None:
        y, x = self.rows(kind, shape, self.pick(0, 500, -500), layout)
        self.run_operation("softmax", y, x)
        weights = np.exp(x.values - x.values.max(-1, keepdims=True, initial=-np.inf))
        expected = weights / weights.sum(-1, keepdims=True)
        self.expect(y, expected, 64 * rounding(kind) * expected)

    def layer_norm(self, kind: str, shape: Any, layout: str | None = None) -> None:
        y, x = self.rows(kind, shape, self.pick(0, 100), layout)
        parameter = self.pick(kind, "double" if kind == "double" else "float")
        weight, bias = (
            self.pick(None, made, made)
            for made in [
                self.array(parameter, self.numbers(kind, shape[-1:]), layout) for _ in "wb"
            ]
        )
        epsilon = self.pick(0, 0.25)
        desc = LayerNormDesc(weight and weight.handle, bias and bias.handle, epsilon)
        self.run_operation("layer_norm", y, x, desc)
        count = max(shape[-1], 1)
        centred = x.values - x.values.sum(-1, keepdims=True) / count
        scale = 1 / np.sqrt((centred**2).sum(-1, keepdims=True) / count + (epsilon or 1e-5))
        gain = scale * (weight.values if weight else 1)
        error = 8 * rounding(kind) * (np.abs(gain) * (10 + np.abs(x.values)) + 1)
        self.expect(y, centred * gain + (bias.values if bias else 0), error)

    def test_every_type_at_any_width(self) -> None:
        for kind in self.cases(REALS, 8):
            for operation in (self.softmax, self.layer_norm):
                width = self.pick(1, 2, 7, 32, 100, 768, 1000, 4096, 4097, 8192, 20_000, 32_768)
                operation(kind, (5, *self.shape(self.pick(0, 1, 2), 2), width))

    def test_rows_of_many_pieces(self) -> None:
        shapes: list[Any] = [(5, 50_257), (140_000,)]
        for shape in self.cases(shapes + [(5, 1_100_000)] * THOROUGH):
            self.softmax("float", shape, "packed")
            self.layer_norm("float", shape, "packed")

    def test_a_large_mean_does_not_show_in_layer_norm(self) -> None:
        for width in self.cases([7, 768, 50_257]):
            values = self.numbers("float", (5, width))
            values[0], values[1], values[2] = 1000.1, -1000000.1, values[2] + 10_000
            x = self.array("float", values, "packed")
            y = self.output("float", x.shape, "packed")
            self.run_operation("layer_norm", y, x, LayerNormDesc())
            centred = x.values - x.values.mean(-1, keepdims=True)
            error = np.full((5, 1), 1e-5)
            error[2] += (width > 4096) * 2.0**-11  # the mean of several pieces is kept as a float
            self.expect(y, centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5), error)

    def test_empty_and_single_inputs(self) -> None:
        for shape in self.cases([(0,), (3, 0), (0, 3), (1,)]):
            self.softmax("float", shape, "packed")
            self.layer_norm("float", shape, "packed")


if __name__ == "__main__":
    main()
