"""Element types. Each is known by its number in C, and bool by the next."""

from __future__ import annotations

from ._errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG, HALF, BFLOAT, FLOAT, DOUBLE, BOOL = range(1, 14)

# Each type's name and size.
TYPES = {
    CHAR: ("int8", 1),
    UCHAR: ("uint8", 1),
    SHORT: ("int16", 2),
    USHORT: ("uint16", 2),
    INT: ("int32", 4),
    UINT: ("uint32", 4),
    LONG: ("int64", 8),
    ULONG: ("uint64", 8),
    HALF: ("float16", 2),
    BFLOAT: ("bfloat16", 2),
    FLOAT: ("float32", 4),
    DOUBLE: ("float64", 8),
    BOOL: ("bool", 1),
}

_known: dict[object, int] = {name: number for number, (name, _) in TYPES.items()}


def name_of(number: int) -> str:
    return TYPES[number][0]


def size_of(number: int) -> int:
    return TYPES[number][1]


def number_of(dtype: Any) -> int:
    """Takes a dtype of NumPy's or PyTorch's, a scalar type, or a name such as "bfloat16"."""
    try:
        return _known[dtype]
    except (KeyError, TypeError):
        pass
    import numpy

    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, (str, type, numpy.dtype)):
        try:
            found = numpy.dtype(dtype)
        except TypeError as error:
            raise ArgumentError(f"{dtype!r} is not a dtype") from error
        if not found.isnative:
            raise ArgumentError(f"a quoin.Array has this machine's byte order, but {found} has not")
        name = found.name
    else:
        raise ArgumentError(f"{dtype!r:.60} is not a dtype")
    if name not in _known:
        raise ArgumentError(
            f"a quoin.Array holds booleans, integers or real numbers of up to 64 bits, not {name}"
        )
    _known[dtype] = _known[name]
    return _known[name]


def to_numpy(number: int) -> Any:
    import numpy

    return "bfloat16" if number == BFLOAT else numpy.dtype(name_of(number))
