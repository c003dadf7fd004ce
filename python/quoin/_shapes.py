"""Shapes, strides and NumPy's basic indexing. Strides and offsets count elements."""

from __future__ import annotations

import math
import operator

from ._errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Shape = tuple[int, ...]


def as_integers(sizes: Any) -> Shape:
    """Takes an integer, or a sequence of them."""
    try:
        return tuple(map(operator.index, sizes if hasattr(sizes, "__len__") else (sizes,)))
    except TypeError as error:
        raise ArgumentError(f"a shape has integers, but was given {sizes!r}") from error


def as_shape(sizes: Any) -> Shape:
    shape = as_integers(sizes)
    if not all(0 <= size < 2**63 for size in shape):
        raise ArgumentError(f"the shape {shape} has a size that is negative, or too large")
    return shape


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def reshaped(shape: Shape, sizes: Shape) -> Shape:
    """One of the new sizes may be -1."""
    count, rest = math.prod(shape), -math.prod(sizes)
    filled = sizes
    if sizes.count(-1) == 1 and rest > 0:
        filled = tuple(count // rest if size == -1 else size for size in sizes)
    if min(filled, default=0) < 0 or math.prod(filled) != count:
        raise ArgumentError(f"an array of the shape {shape} cannot take the shape {sizes}")
    return filled


def broadcast(a: Shape, b: Shape) -> Shape:
    longer, shorter = (a, b) if len(a) >= len(b) else (b, a)
    pairs = list(zip(longer, (1,) * (len(longer) - len(shorter)) + shorter))
    if any(1 not in pair and pair[0] != pair[1] for pair in pairs):
        raise ArgumentError(f"the shapes {a} and {b} do not broadcast together")
    return tuple(y if x == 1 else x for x, y in pairs)


def as_axis(axis: int, shape: Shape) -> int:
    if not hasattr(axis, "__index__") or not -len(shape) <= operator.index(axis) < len(shape):
        raise ArgumentError(f"an array of the shape {shape} has no axis {axis!r}")
    return operator.index(axis) % len(shape)


def _position(item: Any, axis: int, size: int) -> int:
    is_flag = isinstance(item, bool) or "bool" in str(getattr(item, "dtype", ""))
    if is_flag or getattr(item, "shape", None) or not hasattr(item, "__index__"):
        raise IndexError(
            f"an index holds integers, slices, ... and None, not {type(item).__name__}; "
            "quoin.ops.select takes a mask"
        )
    position = operator.index(item)
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of bounds for axis {axis}, of size {size}")
    return position % size


def index(shape: Shape, strides: Shape, key: Any) -> tuple[int, Shape, Shape]:
    """The offset, shape and strides of array[key]."""
    items = list(key) if isinstance(key, tuple) else [key]
    gaps = [at for at, item in enumerate(items) if item is ...]
    missing = len(shape) - sum(item is not None and item is not ... for item in items)
    if len(gaps) > 1 or missing < 0:
        raise IndexError(f"the index has too many items for an array of the shape {shape}")
    gap = gaps[0] if gaps else len(items)
    items[gap : gap + 1] = [slice(None)] * missing

    offset = axis = 0
    axes = []
    for item in items:
        if item is None:
            axes.append((1, 0))
            continue
        if isinstance(item, slice):
            taken = range(*item.indices(shape[axis]))
            if taken.step < 0 and len(taken) > 1:
                raise IndexError("a slice of a quoin.Array cannot have a negative step")
            offset += taken.start * strides[axis] if taken else 0
            axes.append((len(taken), taken.step * strides[axis] if len(taken) > 1 else 0))
        else:
            offset += _position(item, axis, shape[axis]) * strides[axis]
        axis += 1
    return offset, tuple(size for size, _ in axes), tuple(stride for _, stride in axes)
