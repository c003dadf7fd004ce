"""Seeded arrays in odd layouts, for comparing the operations with NumPy on every device.

Each variant of a kernel costs a compilation, so a run takes a few cases of each type.
QUOIN_TEST_THOROUGH=1 takes many, and QUOIN_TEST_SEED=N takes others.
"""

from __future__ import annotations

import functools
import os
import sys
import unittest
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from binding import REALS, SIZES, TYPES, Buffer, Device, Library
from harness import BUILD

THOROUGH = os.environ.get("QUOIN_TEST_THOROUGH") == "1"
STORED = dict(zip(TYPES, ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "u2", "f4", "f8")))
EPSILON = {"half": 2.0**-10, "bfloat": 2.0**-7, "float": 2.0**-23, "double": 2.0**-52}
POISON = 0xFF  # a NaN in every real type

np.seterr(all="ignore")


@functools.cache
def devices() -> list[Device]:
    name = "libquoin.dylib" if sys.platform == "darwin" else "libquoin.so"
    library = Library(BUILD / "src" / name)
    chosen = os.environ.get("QUOIN_DEVICE")
    return [Device(library, name) for name in ([chosen] if chosen else library.device_names())]


def encode(values: Any, kind: str) -> Any:
    if kind != "bfloat":
        return np.asarray(values).astype(STORED[kind])
    wide = np.asarray(values).astype("f4")
    bits = wide.view("u4").astype("u8")
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(wide), bits >> 16 | 0x40, rounded).astype("u2")


def decode(stored: Any, kind: str) -> Any:
    """Integers keep their type, and reals become float64."""
    if kind == "bfloat":
        stored = np.asarray(stored.astype("u4") << 16).view("f4")
    return stored.astype("f8" if kind in REALS else stored.dtype)


def rounded(values: Any, kind: str) -> Any:
    return decode(encode(values, kind), kind)


class Array:
    """A tensor on a device, in memory whose gaps are poisoned."""

    def __init__(
        self,
        device: Device,
        kind: str,
        shape: Sequence[int],
        strides: Sequence[int],
        offset: int,
        values: Any = None,
    ) -> None:
        self.kind, self.shape, self.strides, self.offset = kind, tuple(shape), strides, offset
        span = 1 + sum(max(extent - 1, 0) * stride for extent, stride in zip(shape, strides))
        self.initial = bytearray([POISON]) * (offset + span * SIZES[kind] + 3)
        if values is not None:
            self.elements(self.initial)[...] = encode(values, kind)
        self.values = decode(self.elements(self.initial), kind)
        self.memory = device.buffer(len(self.initial), bytes(self.initial))
        self.tensor: Buffer = self.memory.tensor(kind, shape, strides, offset)
        self._as_parameter_, self.handle = self.tensor, self.tensor.handle

    def elements(self, memory: bytearray) -> Any:
        strides = [stride * SIZES[self.kind] for stride in self.strides]
        return np.ndarray(self.shape, STORED[self.kind], memory, self.offset, strides)

    def read(self) -> Any:
        """Also checks that the gaps are as they were."""
        memory = bytearray(self.memory.read())
        stored = self.elements(memory).copy()
        self.elements(memory)[...] = self.elements(self.initial)
        assert memory == self.initial, "bytes outside the tensor were written"
        return decode(stored, self.kind)


class Case(unittest.TestCase):
    """Its helpers work on the device that `cases` has reached."""

    device: Device
    needs_sub_groups = True

    def setUp(self) -> None:
        seed = int(os.environ.get("QUOIN_TEST_SEED", "1"))
        self.seed = [seed, zlib.crc32(self.id().encode())]

    def cases(self, choices: Sequence[Any] = (None,), repeats: int = 1) -> Iterator[Any]:
        """Each choice on each device: once, or in a thorough run so many times. A choice that is a
        type, or begins with one, is left out if the device lacks it."""
        usable = [d for d in devices() if d.has("sub-groups") or not self.needs_sub_groups]
        if not usable:
            self.skipTest("no device has sub-groups")
        for self.device in usable:
            for number, choice in enumerate(list(choices) * (repeats if THOROUGH else 1)):
                parts = choice if isinstance(choice, tuple) else (choice,)
                if self.device.has("double") or "double" not in parts:
                    self.random = np.random.default_rng([*self.seed, number])
                    self.note = f"case {number}, {choice}, on {self.device.name}:"
                    yield choice

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def shape(self, rank: int, most: int = 5) -> tuple[int, ...]:
        return tuple(int(extent) for extent in self.random.integers(1, most + 1, rank))

    def numbers(self, kind: str, shape: Sequence[int], specials: bool = False) -> Any:
        """Normal reals, or integers of the whole range. Specials put a few odd values in."""
        if kind not in REALS:
            limits = np.iinfo(STORED[kind])
            values = self.random.integers(limits.min, limits.max, shape, STORED[kind], True)
            odd: list[float] = [limits.min, limits.max, 0]
        else:
            values = np.asarray(self.random.standard_normal(shape))
            odd = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
        for value in odd * 2 if specials and values.size else []:
            values.flat[self.random.integers(values.size)] = value
        return values

    def array(self, kind: str, values: Any, layout: str | None = None, shape: Any = None) -> Array:
        """The layout is "packed"; "padded", with gaps between rows; "turned", with the axes in any
        order; or "scattered", with gaps everywhere. By default it is any of them."""
        shape = np.shape(values) if shape is None else shape
        layout = layout or self.pick("packed", "padded", "turned", "scattered")
        order = list(range(len(shape)))
        if layout in ("turned", "scattered"):
            self.random.shuffle(order)
        strides, step = [0] * len(shape), 2 if layout == "scattered" else 1
        for axis in reversed(order):
            strides[axis] = step
            step = step * max(shape[axis], 1) + (0 if layout == "packed" else self.pick(0, 1, 8))
        offset = 0 if layout == "packed" else self.pick(0, 1, 16) * SIZES[kind]
        self.note += f" {kind} {list(shape)} by {strides} at {offset};"
        return Array(self.device, kind, shape, strides, offset, values)

    def output(self, kind: str, shape: Sequence[int], layout: str | None = None) -> Array:
        return self.array(kind, None, layout, shape)

    def run_operation(self, operation: str, *arguments: Any) -> None:
        self.device.run(operation, *arguments)
        try:
            self.device.sync()
        except Exception as error:
            self.fail(f"{self.note} {error}")

    def expect(self, y: Array, expected: Any, error: Any = None) -> None:
        """Equal values, with NaN for NaN. Given an absolute error, also allows y's own rounding."""
        found = y.read()
        self.assertEqual(found.shape, np.shape(expected), self.note)
        is_right = (found == expected) | ((found != found) & (expected != expected))
        if error is not None:
            bound = error + EPSILON[y.kind] * np.abs(expected) + (y.kind == "half") * 2.0**-24
            is_right |= np.isfinite(expected) & (np.abs(found - expected) <= bound)
        if not np.all(is_right):
            at = np.unravel_index(np.argmin(is_right), found.shape)
            self.fail(
                f"{self.note} {np.size(is_right) - np.sum(is_right)} are wrong; at "
                f"{[int(i) for i in at]} is {found[at]}, not {np.asarray(expected)[at]}"
            )


def rounding(kind: str) -> float:
    """Of the arithmetic on a real type."""
    return EPSILON["double" if kind == "double" else "float"]
