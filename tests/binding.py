"""Quoin's tensors and operations through ctypes, for the tests and benchmarks that use Python."""

from __future__ import annotations

import contextlib
import ctypes
import math
from collections.abc import Iterator, Sequence
from ctypes import POINTER, Structure, byref, c_bool, c_char_p, c_double, c_int, c_size_t, c_uint64
from ctypes import c_void_p as handle
from pathlib import Path
from typing import Any

# In the order of quoin_type, from 1.
INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
REALS = ("half", "bfloat", "float", "double")
TYPES = INTEGERS + REALS
SIZES = dict(zip(TYPES, (1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8)))

REDUCTIONS = ("sum", "prod", "min", "max", "argmin", "argmax")
DISTRIBUTIONS = ("uniform", "normal", "bits")
ALL_AXES = 2**31 - 1
FEATURES = {"double": 1, "sub-groups": 4}


def struct(reserved: int, **fields: Any) -> Any:
    members = [*fields.items(), ("reserved", c_uint64 * reserved)]
    return type("Descriptor", (Structure,), {"_fields_": members})


Extents = c_size_t * 8
Layout = struct(1, element_size=c_size_t, rank=c_size_t, shape=Extents, strides=Extents, type=c_int)
BufferDesc = struct(4, size=c_size_t, data=handle, zeroed=c_bool, label=c_char_p, allocation=c_int)
DeviceDesc = struct(16, name=c_char_p)
Entry = struct(4, name=ctypes.c_char * 32, present=c_bool, reason=ctypes.c_char * 511)
Info = struct(0, names=c_char_p * 5, features=ctypes.c_uint32)
Native = struct(6, metal_buffer=handle, offset=c_size_t, address=c_uint64)
MatmulDesc = struct(6, bias=handle, accumulate=c_bool, epilogue=c_char_p)
AttentionDesc = struct(6, causal=c_bool, scale=c_double, query_lengths=handle, key_lengths=handle)
LayerNormDesc = struct(6, weight=handle, bias=handle, epsilon=c_double)
SortDesc = struct(6, descending=c_bool)
RandomDesc = struct(6, distribution=c_int, seed=c_uint64, sequence=c_uint64)


class Error(Exception):
    """Its text begins with the code's name."""


class Library:
    def __init__(self, path: Path) -> None:
        self.calls = ctypes.CDLL(str(path))

    def call(self, name: str, *arguments: Any, returns: Any = handle) -> Any:
        function = getattr(self.calls, f"quoin_{name}")
        function.restype = returns
        result = function(*arguments)
        return handle(result) if returns is handle else result

    def check(self, name: str, *arguments: Any) -> None:
        """Calls a function that returns an error."""
        error = self.call(name, *arguments)
        if error:
            code = self.call("error_code", error, returns=c_int)
            words = (
                self.call("code_name", code, returns=c_char_p),
                self.call("error_message", error, returns=c_char_p),
            )
            self.call("error_release", error)
            raise Error(b": ".join(words).decode())

    def device_names(self) -> list[str]:
        entries = (Entry * 64)()
        count = self.call("device_list", entries, c_size_t(64), returns=c_size_t)
        return [entry.name.decode() for entry in entries[:count] if entry.present]


class Buffer:
    """A buffer or a tensor. ctypes passes it as its handle."""

    def __init__(self, device: Device, made: handle) -> None:
        self.library, self.device, self._as_parameter_ = device.library, device, made

    def __del__(self) -> None:
        self.library.call("buffer_release", self)

    @property
    def handle(self) -> int | None:
        return self._as_parameter_.value

    def tensor(
        self, kind: str, shape: Sequence[int], strides: Sequence[int] = (), offset: int = 0
    ) -> Buffer:
        """The strides count elements, and the offset bytes."""
        size = self.library.call("buffer_size", self, returns=c_size_t)
        rest = self.library.call("buffer_view", self, c_size_t(offset), c_size_t(size - offset))
        layout = Layout(0, len(shape), Extents(*shape), Extents(*strides), TYPES.index(kind) + 1)
        made = self.library.call("buffer_tensor", Buffer(self.device, rest), byref(layout))
        return Buffer(self.device, made)

    def read(self) -> bytes:
        size = self.library.call("buffer_size", self, returns=c_size_t)
        data = ctypes.create_string_buffer(size)
        self.library.check("read", self.device.stream, self, c_size_t(0), data, c_size_t(size))
        return data.raw

    @contextlib.contextmanager
    def pinned(self) -> Iterator[int]:
        """The address of its first byte on the device."""
        native = Native()
        self.library.check("buffer_pin", self, byref(native))
        try:
            yield int(native.address)
        finally:
            self.library.call("buffer_unpin", self)


class Device:
    def __init__(self, library: Library, name: str) -> None:
        self.library, self.name, self.handle = library, name, handle()
        library.check("device_open", byref(DeviceDesc(name.encode())), byref(self.handle))
        self.stream = library.call("device_stream", self.handle)
        self.ops = library.call("ops_create", self.handle, None)

    def has(self, feature: str) -> bool:
        info = self.library.call("device_describe", self.handle, returns=POINTER(Info))
        return bool(info.contents.features & FEATURES[feature])

    def types(self, kinds: Sequence[str]) -> Iterator[str]:
        return (kind for kind in kinds if kind != "double" or self.has("double"))

    def buffer(self, size: int, data: bytes | None = None) -> Buffer:
        desc = BufferDesc(size, ctypes.cast(c_char_p(data), handle))
        return Buffer(self, self.library.call("buffer_create", self.stream, byref(desc)))

    def empty(self, kind: str, *shape: int) -> Buffer:
        return self.buffer(math.prod(shape) * SIZES[kind]).tensor(kind, shape)

    def run(self, operation: str, *arguments: Any) -> int:
        """Enqueues an operation. A descriptor is passed by reference."""
        passed = (byref(x) if isinstance(x, Structure) else x for x in arguments)
        code = self.library.call(f"ops_{operation}", self.ops, self.stream, *passed, returns=c_int)
        return int(code)

    def sync(self) -> None:
        self.library.check("stream_sync", self.stream)
