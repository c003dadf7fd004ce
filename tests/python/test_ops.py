"""Each operation gets its arrays and options. tests/ops checks the operations themselves."""

from __future__ import annotations

from typing import Any

import numpy as np
from common import PackageCase, floats

import quoin
from harness import main
from quoin import ops

RNG = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return RNG.standard_normal(shape, dtype=np.float32)


def softmax(x: Any) -> Any:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


class Operations(PackageCase):
    def assert_close(self, found: Any, expected: Any) -> None:
        self.assertEqual((found.shape, found.dtype), (expected.shape, np.float32))
        np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-4, atol=1e-5)

    def test_matmul(self) -> None:
        a, b, bias, c = normal(2, 3, 8), normal(8, 4), normal(4), normal(2, 3, 4)
        expected = np.maximum(a @ b + bias + c, 0)
        out = ops.matmul(quoin.array(a), b, bias, "fmax(x, 0)", accumulate=True, out=c)
        self.assertIs(out, c)
        self.assert_close(c, expected)
        for left, right in (((0, 3, 5), (1, 5, 2)), ((5,), (0, 5, 2)), ((0, 5), (5,))):
            x, y = np.zeros(left, "f"), np.zeros(right, "f")
            self.assertEqual(ops.matmul(x, y).shape, (x @ y).shape)

    def test_attention(self) -> None:
        q, k, v = normal(1, 2, 1, 8), normal(1, 2, 5, 8), normal(1, 2, 5, 4)
        found = ops.attention(q, k, v, True, scale=0.5, key_lengths=np.array([3], "i"))
        self.assert_close(found, softmax(0.5 * q @ k[:, :, :3].swapaxes(2, 3)) @ v[:, :, :3])

    def test_reduce_and_scan(self) -> None:
        x = np.array([[2**30, 2**30, 5], [7, -1, 2]], "i")
        self.assert_equal(ops.reduce(x, "sum"), np.int64(2**31 + 13))
        self.assert_equal(ops.reduce(x[:, ::-1], "argmin", -1, keepdims=True), [[0], [1]])
        self.assert_equal(ops.scan(x, exclusive=True), [[0, 2**30, 2**31], [0, 7, 6]])

    def test_booleans_are_counted_in_signed_integers_as_in_numpy(self) -> None:
        flags = np.array([True, False, True])
        for x in (flags, quoin.array(flags)):
            total = ops.reduce(x)
            self.assertEqual((total.dtype, total.item()), (np.int64, 2))
        self.assert_equal(ops.reduce(flags, out=np.zeros((), "u8")), 2)

    def test_softmax_and_layer_norm(self) -> None:
        x, weight, bias = normal(3, 8), normal(8), normal(8)
        self.assert_close(ops.softmax(x), softmax(x))
        centred = x - x.mean(-1, keepdims=True)
        expected = centred / np.sqrt(x.var(-1, keepdims=True) + 0.5) * weight + bias
        self.assert_close(ops.layer_norm(x, weight, bias, epsilon=0.5, out=x), expected)

    def test_sort_and_select(self) -> None:
        keys = np.array([2, 9, 2, 4], "u1")
        found = ops.sort(keys, floats(4), descending=True)
        self.assertEqual([it.tolist() for it in found], [[9, 4, 2, 2], [1, 3, 0, 2]])
        self.assert_equal(ops.sort(keys[:0]), keys[:0])
        self.assert_equal(ops.select(floats(4), keys > 2), [1, 3])
        count = quoin.empty(1, "u4")
        self.assertEqual(ops.select(floats(4), keys > 4, count=count).shape, (4,))
        self.assert_equal(count, [1])

    def test_random_gives_philox(self) -> None:
        first = ops.random(4, distribution="bits")
        self.assert_equal(first, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
        others = ops.random(4, 1, "bits"), ops.random(4, 0, "bits", sequence=1)
        self.assertEqual(len({it.tobytes() for it in (first, *others)}), 3)

    def test_a_refusal_raises_at_once(self) -> None:
        x, out = floats(2, 3), quoin.zeros(3)
        mistakes: dict[str, Any] = {
            "(2, 3) and (2, 3)": lambda: ops.matmul(x, x),
            "'x' holds int": lambda: ops.softmax(x.astype("i")),
            "holds int,": lambda: ops.softmax(np.zeros((0, 3), "i")),
            "out has the shape (3,)": lambda: ops.softmax(x, out=out),
            "no axis 2": lambda: ops.reduce(x, axis=2),
            "'argmax', not 'mean'": lambda: ops.reduce(x, "mean"),
            "complex": lambda: ops.softmax(x.astype("c8"), out=x.astype("c8")),
            "pair": lambda: ops.sort(x, x, out=out),
            "uint64": lambda: ops.random(1, -1),
            "bool": lambda: ops.convert(x, bool),
            "as bool": lambda: ops.scan(x > 1, dtype=bool),
            "no bool": lambda: ops.scan(x > 1, "min", exclusive=True),
            "no axis (0, 1)": lambda: ops.reduce(x, axis=(0, 1)),  # type: ignore[arg-type]
            "but dtype is": lambda: ops.convert(x[0], "i", out=out),
            "holds int, but": lambda: ops.softmax(np.zeros(3, "i"), out=out),
        }
        for part, mistake in mistakes.items():
            with self.subTest(part), self.refusing(part):
                mistake()
        with self.failing("COMPILE_FAILED", "nonsense"):
            ops.matmul(x[:, 0], x, epilogue="nonsense", accumulate=True, out=out)
        self.assert_equal(out, [0, 0, 0])

    def test_a_failure_passes_through(self) -> None:
        bad = quoin.zeros((3, 8))
        self.k.gather(bad, floats(1), 1, items=1)
        result = ops.softmax(bad)
        with self.failing("OUT_OF_BOUNDS", "kernel 'gather'"):
            result.numpy()


if __name__ == "__main__":
    main()
