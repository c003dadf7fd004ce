"""matmul and attention agree with NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np
from arrays import EPSILON, THOROUGH, Array, Case, rounding

from binding import REALS, AttentionDesc, MatmulDesc
from harness import main


class Matmul(Case):
    needs_sub_groups = False

    def check(self, a: Array, b: Array, is_plain: bool = False, layout: str | None = None) -> None:
        expected, size = a.values @ b.values, np.abs(a.values) @ np.abs(b.values)
        kinds = (a.kind, "double" if a.kind == "double" else "float")
        c = self.array(self.pick(*kinds), self.numbers(a.kind, np.shape(expected)), layout)
        desc = MatmulDesc()
        if not is_plain and self.pick(False, True, True):
            shape = [self.pick(1, extent, extent) for extent in c.shape[self.pick(0, -1, -1) :]]
            bias = self.array(self.pick(*kinds), self.numbers(a.kind, shape), layout)
            desc.bias, expected, size = bias.handle, expected + bias.values, size + 5
        if not is_plain and self.pick(False, True):
            desc.accumulate, expected, size = True, expected + c.values, size + 5
        if not is_plain and self.pick(False, True):
            desc.epilogue = b"x < 0 ? 0.125 * x : x"
            expected = np.where(expected < 0, expected / 8, expected)
        self.run_operation("matmul", c, a, b, desc)
        self.expect(c, expected, 16 * rounding(a.kind) * size)

    def product(self, kind: str, a_shape: Any, b_shape: Any, **options: Any) -> None:
        a, b = (
            self.array(kind, self.numbers(kind, shape), options.get("layout"))
            for shape in (a_shape, b_shape)
        )
        self.check(a, b, **options)

    def test_every_type_with_few_rows_or_columns(self) -> None:
        for kind in self.cases(REALS * 2, 8):
            m, n, k = self.pick(1, 1, 2, 3, 8), self.pick(1, 9, 200, 1001), self.pick(3, 64, 777)
            m, n = self.pick((m, n), (n, m))
            self.product(kind, (m, k), (k, n))

    def test_every_type_with_many(self) -> None:
        for kind in self.cases(REALS, 8):
            m, n, k = (self.pick(9, 64, 136, 201, 400) for _ in range(3))
            self.product(kind, (m, k), (k, n))

    def test_batches_broadcast(self) -> None:
        batches = [((3,), ()), ((), (3,)), ((2, 1), (3,)), ((2, 1, 2), (1, 3, 1)), ((2, 3), (2, 3))]
        for left, right in self.cases(batches, 6):
            kind = self.pick(*self.device.types(REALS)) if THOROUGH else "float"
            m, n, k = self.pick(1, 4, 40), self.pick(5, 72), self.pick(8, 33)
            self.product(kind, (*left, m, k), (*right, k, n))

    def test_a_long_depth_is_cut_into_parts(self) -> None:
        cases = [("float", 1, 1), ("float", 1, 40), ("half", 24, 40), ("float", 70, 24)]
        for kind, m, n in self.cases(cases, 3):
            self.product(kind, (2, m, 9000), (2, 9000, n), layout=self.pick("packed", "turned"))

    def test_a_large_result_with_odd_rows(self) -> None:
        for layout, batch, n in self.cases([("packed", 1, 771), ("turned", 2, 9)], 4):
            shapes = ((batch, 600_001 // n | 1, 17), (17, n))
            a, b = (self.array("half", self.numbers("half", shape), layout) for shape in shapes)
            bias = self.array("half", self.numbers("half", (n,)))
            c = self.output("half", (batch, a.shape[1], n), layout)
            self.run_operation("matmul", c, a, b, MatmulDesc(bias.handle))
            self.expect(c, a.values @ b.values + bias.values, 1e-4)

    def test_whole_tiles_of_rows_by_weights_as_pytorch_stores_them(self) -> None:
        for kind, m, n in self.cases([("half", 64, 777), ("bfloat", 128, 264)], 4):
            a = self.array(kind, self.numbers(kind, (m, 1024)), "packed")
            b = self.array(kind, self.numbers(kind, (1024, n)), "turned")
            self.check(a, b, layout="packed")

    def test_the_shapes_of_real_layers(self) -> None:
        if not THOROUGH:
            self.skipTest("only with QUOIN_TEST_THOROUGH=1")
        shapes = [(m, 768, n) for m in (1, 8, 64, 512, 2048) for n in (768, 3072)]
        for m, k, n in self.cases(shapes):
            for kind in ("half", "float"):
                self.product(kind, (m, k), (k, n), layout=self.pick("packed", "turned"))

    def test_vectors_and_empty_and_single_matrices(self) -> None:
        shapes = [((7,), (7,)), ((7,), (2, 7, 3)), ((2, 3, 7), (7,)), ((1, 1), (1, 1))]
        shapes += [((3, 0), (0, 20)), ((0, 3), (3, 2)), ((0, 2, 3), (3, 2))]
        for left, right in self.cases(shapes):
            self.product("float", left, right, is_plain=not THOROUGH, layout="packed")

    def test_a_nan_reaches_only_its_row_or_column(self) -> None:
        for m in self.cases([3, 40]):
            a, b = self.numbers("float", (m, 50)), self.numbers("float", (50, 30))
            a[1, 49], b[0, 29], b[7, 3] = np.nan, np.nan, np.inf
            left, right = (self.array("float", x, "packed") for x in (a, b))
            self.check(left, right, True, "packed")

    def test_factors_may_repeat_or_begin_at_any_byte(self) -> None:
        for m, strides in self.cases([(1, (40, 1)), (1, (1, 50)), (20, (40, 1)), (20, (0, 1))]):
            a = Array(self.device, "float", (m, 50), (50, 1), 1, self.numbers("float", (m, 50)))
            b = Array(self.device, "float", (50, 40), strides, 3, self.numbers("float", (50, 40)))
            self.check(a, b, True, "packed")

    def test_few_rows_by_weights_of_every_type_at_any_byte(self) -> None:
        cases = [(1, 2051, 6, True), (3, 40, 1, True), (8, 40, 901, True), (1, 40, 67, False)]
        for m, n, k, by_rows in self.cases(cases, 12):
            kind = self.pick(*self.device.types(REALS))
            strides, offset = (n, 1) if by_rows else (1, k), self.pick(1, 2, 3)
            b = Array(self.device, kind, (k, n), strides, offset, self.numbers(kind, (k, n)))
            self.check(self.array(kind, self.numbers(kind, (m, k))), b)

    def test_the_result_may_be_a_factor(self) -> None:
        for _ in self.cases():
            a = self.array("float", self.random.integers(-9, 9, (200, 200)), "packed")
            self.run_operation("matmul", a, a, a, MatmulDesc(accumulate=True))
            self.expect(a, a.values @ a.values + a.values)


def attend(q: Any, k: Any, v: Any, causal: bool, scale: float) -> Any:
    """For one sequence, without its padding."""
    queries, keys = q.shape[-2], k.shape[-2]
    k, v = (np.repeat(x, len(q) // len(x), 0) for x in (k, v))
    seen: Any = np.tri(queries, keys, keys - queries if causal else keys, bool)
    scores = np.where(seen, q @ k.swapaxes(-1, -2) * scale, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    y = weights / weights.sum(-1, keepdims=True) @ v
    return np.where(seen.any(-1)[:, None], y, 0)


class Attention(Case):
    def check(self, kind: str, queries: int, keys: int, size: int, **given: Any) -> None:
        batch = given.get("batch", self.shape(self.pick(0, 1, 1, 2), 2))
        shared, value_size = self.pick(1, 2), self.pick(size, size, 24)
        heads = shared * given.get("sharing", self.pick(1, 3))
        q = self.numbers(kind, (*batch, heads, queries, size))
        k = self.numbers(kind, (*batch, shared, keys, size))
        v = self.numbers(kind, (*batch, shared, keys, value_size))
        desc = AttentionDesc(self.pick(False, True), self.pick(0, 0.3))
        lengths = [np.full(batch, queries), np.full(batch, keys)]
        if given.get("is_ragged", self.pick(False, True)):
            lengths = [np.asarray(self.random.integers(0, n + 1, batch)) for n in (queries, keys)]
            tensors = [self.array("int", length) for length in lengths]
            desc.query_lengths, desc.key_lengths = (tensor.handle for tensor in tensors)
        for i in np.ndindex(*batch):
            q[i][:, lengths[0][i] :] = k[i][:, lengths[1][i] :] = v[i][:, lengths[1][i] :] = np.nan
        if given.get("has_nans"):
            q[..., 0, -1, 0] = k[..., -1, keys // 2, -1] = np.nan
        inputs = [self.array(kind, x) for x in (q, k, v)]
        y = self.output(kind, (*batch, heads, queries, value_size))
        self.run_operation("attention", y, *inputs, desc)

        expected = np.zeros(y.shape)
        for i in np.ndindex(*batch):
            q, k, v = (x.values[i][:, : lengths[j > 0][i]] for j, x in enumerate(inputs))
            expected[i][:, : lengths[0][i]] = attend(q, k, v, desc.causal, desc.scale or size**-0.5)
        self.expect(y, expected, 2 * EPSILON[kind] + 200 * rounding(kind))

    def test_every_type_with_many_queries(self) -> None:
        for kind in self.cases(REALS, 6):
            queries = self.pick(5, 33, 64, 150)
            keys, size = self.pick(queries, queries, 7, 200), self.pick(8, 64, 64, 80, 128, 256)
            self.check(kind, queries, keys, size if THOROUGH else min(size, 64))

    def test_every_type_with_few_against_a_cache(self) -> None:
        for kind in self.cases(REALS, 6):
            size = self.pick(1, 20, 64, 128, 256)
            self.check(kind, self.pick(1, 1, 3), self.pick(1, 50, 300, 1500), size)

    def test_a_long_cache_is_cut_into_parts(self) -> None:
        for is_ragged in self.cases([False, True], 3):
            self.check("float", 1, 3000, 16, batch=(), is_ragged=is_ragged)
        for queries, size, has_nans in self.cases(
            [(1, 70, False), (3, 1, False), (2, 16, True)], 2
        ):
            self.check("float", queries, 9000, size, batch=(), is_ragged=False, has_nans=has_nans)

    def test_heads_that_share_a_cache_go_together(self) -> None:
        for kind in self.cases(["half"], 4):
            self.check(kind, 1, 150, 64, batch=(70,), sharing=4, is_ragged=False)

    def test_empty_and_single_sequences(self) -> None:
        for queries, keys in self.cases([(0, 3), (9, 0), (1, 1)]):
            self.check("float", queries, keys, 16, is_ragged=False)

    def test_huge_scores_choose_one_key(self) -> None:
        for kind, queries in self.cases([("float", 2), ("float", 40), ("half", 40)]):
            shapes = [(1, queries, 16), (1, 40, 16), (1, 40, 16)]
            q, k, v = (self.array(kind, self.numbers(kind, shape), "packed") for shape in shapes)
            y = self.output(kind, q.shape, "packed")
            self.run_operation("attention", y, q, k, v, AttentionDesc(scale=1e12))
            self.expect(y, v.values[:, (q.values[0] @ k.values[0].T).argmax(-1)])

    def test_a_nan_reaches_the_queries_that_see_it(self) -> None:
        for queries in self.cases([2, 40]):
            self.check("float", queries, 40, 16, is_ragged=False, has_nans=True)


if __name__ == "__main__":
    main()
