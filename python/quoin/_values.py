"""The bytes of a kernel's argument that is passed by value, and is no plain number."""

from __future__ import annotations

import math
import struct

from . import _dtypes
from ._errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._program import Kernel

_MAX_LANES = 16
_LETTERS = dict(zip(range(_dtypes.CHAR, _dtypes.BFLOAT), "bBhHiIqQe"))
_LETTERS |= {_dtypes.FLOAT: "f", _dtypes.DOUBLE: "d"}


def _plain(value: Any) -> Any:
    """Another library's scalar or array, as Python's numbers."""
    if math.prod(getattr(value, "shape", ())) > _MAX_LANES:
        raise ValueError
    return value.tolist() if hasattr(value, "tolist") else value


def _pack_number(value: Any, number: int) -> bytes:
    """It must keep its value, but for rounding to a real type."""
    if number < _dtypes.HALF:
        kept: float = int(value)
        fits = kept == value
    else:
        fits = math.isfinite(value) or math.isnan(value) or float(value) == value
        kept = float(value)
    if not fits:
        raise ValueError
    return struct.pack("=" + _LETTERS[number], kept)


def _pack_numbers(value: Any, number: int, lanes: int) -> bytes:
    """Each is converted alone, since no one type holds both large integers and reals."""
    items = _plain(value) if lanes > 1 else [value]
    if len(items) != lanes:
        raise ValueError
    return b"".join(_pack_number(_plain(items[lane]), number) for lane in range(lanes))


def _pack_bytes(value: Any) -> bytes:
    """Refuses pointers, and the other byte order. A format has its fields' names between colons."""
    view = memoryview(value)
    if set("O&>!") & set("".join(view.format.split(":")[::2])):
        raise ValueError
    return view.tobytes()


def pack(kernel: Kernel, index: int, value: Any) -> bytes:
    parameter = kernel._parameter(index)
    name, type_name, number, lanes, size = parameter or ("", "", 0, 1, 0)
    try:
        if not number or isinstance(value, bytes):
            return _pack_bytes(value)
        return _pack_numbers(value, number, lanes).ljust(size, b"\0")
    except (TypeError, ValueError, LookupError, OverflowError, struct.error):
        pass
    if not parameter:
        raise ArgumentError(
            f"argument {index} of native kernel '{kernel.name}' must be an array, or a NumPy "
            f"scalar in this machine's byte order, such as numpy.int32(1); not {value!r:.80}"
        )
    wanted = "a number that fits" if lanes == 1 else f"{lanes} numbers that fit"
    wanted = wanted if number else "a NumPy record, or bytes, in this machine's byte order"
    raise ArgumentError(
        f"parameter '{name}' of kernel '{kernel.name}' has type {type_name}, so it takes {wanted}; "
        f"not {value!r:.80}"
    )
