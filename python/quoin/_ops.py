"""The functions of quoin.ops. Each checks its shapes, makes its outputs and calls the library."""

from __future__ import annotations

import math
import operator
import sys

from . import _core, _dtypes, _shapes
from ._array import Array, array, assign, describe, is_tensor, to_host
from ._device import Device, resolve
from ._errors import ArgumentError, choose

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, SupportsIndex

_REDUCTIONS = ("sum", "product", "min", "max", "argmin", "argmax")
_DISTRIBUTIONS = ("uniform", "normal", "bits")
_ALL_AXES = 2**31 - 1


class _Call:
    """Gathers an operation's arrays, and finds their device."""

    __slots__ = ("device", "inputs", "outputs")

    def __init__(self, *outs: Any) -> None:
        self.device: Device | None = None
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        for out in outs:
            if out is not None:
                self._note(out, "out")

    def _note(self, tensor: Any, what: str) -> tuple[tuple[int, ...], int]:
        shape, number, device, _ = describe(tensor, what)
        if device and (isinstance(tensor, Array) or not self.device):
            self.device = device
        return shape, number

    def input(self, tensor: Any, what: str) -> tuple[tuple[int, ...], int]:
        """Gives its shape and type. NumPy converts lists, and arrays whose layout Quoin lacks."""
        try:
            found = self._note(tensor, what)
        except ArgumentError:
            if is_tensor(tensor) or tensor is None:
                raise
            tensor = to_host(tensor)
            found = self._note(tensor, what)
        self.inputs.append(tensor)
        return found

    def optional(self, tensor: Any, what: str) -> None:
        if tensor is None:
            self.inputs.append(None)
        else:
            self.input(tensor, what)

    def output(self, out: Any, shape: tuple[int, ...], number: int, dtype: Any = None) -> Any:
        """The type is that of `out`, or the dtype, or else the usual one, which is `number`."""
        self.device = self.device or resolve(None)
        chosen = number if dtype is None else _dtypes.number_of(dtype)
        if out is not None:
            found_shape, found = describe(out, "out")[:2]
            if found_shape != shape:
                raise ArgumentError(f"out has the shape {found_shape}, but the result has {shape}")
            if dtype is not None and found != chosen:
                raise ArgumentError(f"out holds {_dtypes.name_of(found)}, but dtype is {dtype}")
            chosen = found
        if chosen == _dtypes.BOOL != number:
            raise ArgumentError("the result is a number, and cannot be stored as bool")
        if out is None:
            out = Array._create(self.device, shape, chosen, None, False, None)
        self.outputs.append(out)
        return out

    def run(self, name: str, *options: Any) -> None:
        assert self.device
        _core.operate(name, self.device, (*self.outputs, *self.inputs), *options)


def _nonzero(value: float | None) -> float:
    """To the library, 0 means the default."""
    return 0.0 if value is None else value or sys.float_info.min


def convert(x: Any, dtype: Any = None, *, out: Any = None) -> Array | Any:
    """A copy of x with another type. It is broadcast to the shape of `out`.

    A real number that becomes an integer is cut towards zero, and saturates.
    """
    call = _Call(out)
    shape, number = call.input(x, "x")
    result = call.output(out, shape if out is None else describe(out, "out")[0], number, dtype)
    assign(result, call.inputs[0], call.device, is_new=out is None)
    return result


def matmul(
    a: Any,
    b: Any,
    bias: Any = None,
    epilogue: str | None = None,
    *,
    dtype: Any = None,
    accumulate: bool = False,
    out: Any = None,
) -> Array | Any:
    """epilogue(a @ b + bias), with the shapes of NumPy's matmul. `accumulate` also adds `out`.

    The epilogue is an expression of the kernel language in x, such as "fmax(x, 0)". It is code.
    A product of 16-bit numbers may have the dtype float32.
    """
    call = _Call(out)
    (left, number), (right, _) = call.input(a, "a"), call.input(b, "b")
    call.optional(bias, "bias")
    if not left or not right or left[-1] != right[-min(len(right), 2)]:
        raise ArgumentError(f"matmul cannot multiply the shapes {left} and {right}")
    if accumulate and out is None:
        raise ArgumentError("matmul needs out to accumulate")
    columns = right[-1:] if len(right) > 1 else ()
    shape = _shapes.broadcast(left[:-2], right[:-2]) + left[-2:-1] + columns
    result = call.output(out, shape, number, dtype)
    call.run("matmul", accumulate, 0, 0, 0.0, epilogue)
    return result


def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    *,
    scale: float | None = None,
    query_lengths: Any = None,
    key_lengths: Any = None,
    out: Any = None,
) -> Array | Any:
    """softmax(scale * q @ k.T) @ v. Each is [..., heads, length, head size].

    k and v may have fewer heads than q. If causal, the last query sees every key. The default scale
    is 1 / sqrt(head size). The lengths are arrays of int32, with an element for each sequence.
    """
    call = _Call(out)
    (queries, number), _, (values, _) = call.input(q, "q"), call.input(k, "k"), call.input(v, "v")
    call.optional(query_lengths, "query_lengths")
    call.optional(key_lengths, "key_lengths")
    result = call.output(out, queries[:-1] + values[-1:], number)
    call.run("attention", causal, 0, 0, _nonzero(scale))
    return result


def _reduced_type(reduction: str, number: int) -> int:
    """As in NumPy, integers and booleans are summed and multiplied in 64 bits."""
    if reduction.startswith("arg"):
        return _dtypes.LONG
    if reduction in ("min", "max") or _dtypes.HALF <= number <= _dtypes.DOUBLE:
        return number
    return _dtypes.ULONG if _dtypes.name_of(number).startswith("uint") else _dtypes.LONG


def _count_flags(call: _Call, reduction: str) -> None:
    """The library takes bool for uint8, whose sums are unsigned. It gets int8 for a signed one."""
    x, signed = call.inputs[0], (_dtypes.CHAR, _dtypes.INT, _dtypes.LONG)
    if reduction in ("sum", "product") and describe(call.outputs[0], "out")[1] in signed:
        call.inputs[0] = (
            x.view("i1") if isinstance(x, Array) else array(x, "i1", device=call.device)
        )


def reduce(
    x: Any,
    reduction: str = "sum",
    axis: int | None = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
) -> Array | Any:
    """Takes the "sum", "product", "min", "max", "argmin" or "argmax" along an axis, or of all."""
    mode = choose("the reduction", reduction, _REDUCTIONS)
    call = _Call(out)
    shape, number = call.input(x, "x")
    axis = _ALL_AXES if axis is None else _shapes.as_axis(axis, shape)
    kept = (1,) if keepdims else ()
    shape = kept * len(shape) if axis == _ALL_AXES else shape[:axis] + kept + shape[axis + 1 :]
    result = call.output(out, shape, _reduced_type(reduction, number), dtype)
    if number == _dtypes.BOOL:
        _count_flags(call, reduction)
    call.run("reduce", False, mode, axis)
    return result


def scan(
    x: Any,
    reduction: str = "sum",
    axis: int = -1,
    exclusive: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Array | Any:
    """The running "sum", "product", "min" or "max". If exclusive, an element's own is left out."""
    mode = choose("the reduction", reduction, _REDUCTIONS[:4])
    call = _Call(out)
    shape, number = call.input(x, "x")
    axis = _shapes.as_axis(axis, shape)
    result = call.output(out, shape, _reduced_type(reduction, number), dtype)
    if number == _dtypes.BOOL:
        if exclusive and reduction == "min":
            raise ArgumentError("an exclusive minimum would start with 255, which is no bool")
        _count_flags(call, reduction)
    call.run("scan", exclusive, mode, axis)
    return result


def softmax(x: Any, *, out: Any = None) -> Array | Any:
    """Along the last axis."""
    call = _Call(out)
    result = call.output(out, *call.input(x, "x"))
    call.run("softmax")
    return result


def layer_norm(
    x: Any, weight: Any = None, bias: Any = None, *, epsilon: float = 1e-5, out: Any = None
) -> Array | Any:
    """(x - mean) / sqrt(variance + epsilon) * weight + bias, along the last axis."""
    call = _Call(out)
    shape, number = call.input(x, "x")
    call.optional(weight, "weight")
    call.optional(bias, "bias")
    result = call.output(out, shape, number)
    call.run("layer_norm", False, 0, 0, _nonzero(epsilon))
    return result


def sort(keys: Any, values: Any = None, *, descending: bool = False, out: Any = None) -> Any:
    """A stable sort of an array with one axis. With values it returns both, and `out` is a pair."""
    if values is None:
        call = _Call(out)
        result = call.output(out, *call.input(keys, "keys"))
        call.run("sort", descending)
        return result
    if out is not None and not (isinstance(out, (tuple, list)) and len(out) == 2):
        raise ArgumentError("a sort of keys and values needs a pair of arrays for out")
    outs = out or (None, None)
    call = _Call(*outs)
    inputs = call.input(keys, "keys"), call.input(values, "values")
    results = call.output(outs[0], *inputs[0]), call.output(outs[1], *inputs[1])
    call.run("sort_pairs", descending)
    return results


def select(x: Any, flags: Any, *, out: Any = None, count: Any = None) -> Array | Any:
    """The elements of x whose flags are not 0, in row-major order, as the start of `out`.

    It waits, to learn their number. With `count`, an array of one integer, it leaves the number
    there instead, and returns the whole of `out`, whose rest is unspecified.
    """
    call = _Call(out, count)
    shape, number = call.input(x, "x")
    call.input(flags, "flags")
    room = (math.prod(shape),) if out is None else describe(out, "out")[0]
    result = call.output(out, room, number)
    total = call.output(count, () if count is None else describe(count, "count")[0], _dtypes.UINT)
    call.run("select")
    return result[: total.item()] if count is None else result


def random(
    shape: SupportsIndex | Sequence[SupportsIndex],
    seed: int = 0,
    distribution: str = "uniform",
    *,
    sequence: int = 0,
    dtype: Any = None,
    device: Device | str | None = None,
    out: Any = None,
) -> Array | Any:
    """Random numbers that are the same on every device: "uniform" in [0, 1), "normal" or "bits".

    They depend only on the seed and the sequence. The dtype is float32, or for bits uint32.
    """
    mode = choose("the distribution", distribution, _DISTRIBUTIONS)
    numbers = operator.index(seed), operator.index(sequence)
    if not all(0 <= number < 2**64 for number in numbers):
        raise ArgumentError(f"the seed and the sequence must fit uint64, but are {numbers}")
    call = _Call(out)
    call.device = call.device if device is None else resolve(device)
    default = _dtypes.UINT if distribution == "bits" else _dtypes.FLOAT
    result = call.output(out, _shapes.as_shape(shape), default, dtype)
    call.run("random", False, mode, 0, 0.0, None, *numbers)
    return result
