"""Arrays on a device."""

from __future__ import annotations

import math
import sys

from . import _core, _dtypes, _frameworks, _shapes
from ._device import Device, device_for, resolve
from ._errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any, SupportsIndex

    from numpy.typing import NDArray


class Array(_core.Buffer):
    """An array in a device's memory. `array`, `empty`, `zeros` and `from_dlpack` make one.

    Work on it runs in the background. If that fails, the array carries the failure until it is
    overwritten, and reading it raises. Indexing takes integers, slices, `...` and `None`, and gives
    a view. An array has no arithmetic: that is for kernels and `quoin.ops`.
    """

    # Of an array that owns its memory, and shares it on a GPU. See _frameworks.py.
    __slots__ = ("__weakref__", "_libraries", "_streams")
    _libraries: set[str | None]
    _streams: dict[int, object]

    @property
    def dtype(self) -> Any:
        """NumPy's dtype, or the string "bfloat16"."""
        return _dtypes.to_numpy(self._type)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return _dtypes.size_of(self._type)

    @property
    def nbytes(self) -> int:
        """The bytes of all the elements."""
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next, along each axis."""
        return tuple(stride * self.itemsize for stride in self._strides)

    # ---- Views ----

    def __getitem__(self, key: Any) -> Array:
        offset, shape, strides = _shapes.index(self.shape, self._strides, key)
        return self._view(offset * self.itemsize, shape, strides, self._type)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in this order, or by default, reversed."""
        shape, strides = self.shape, self._strides
        given = _shapes.as_integers(axes[0] if len(axes) == 1 else axes) or range(len(shape))[::-1]
        order = [_shapes.as_axis(axis, shape) for axis in given]
        if sorted(order) != list(range(len(shape))):
            raise ArgumentError(f"{tuple(given)} does not name each of {len(shape)} axes once")
        shape, strides = (tuple(sizes[axis] for axis in order) for sizes in (shape, strides))
        return self._view(0, shape, strides, self._type)

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return self.transpose()

    def reshape(self, *shape: Any) -> Array:
        """A view of a contiguous array, with another shape. One size may be -1."""
        sizes = _shapes.as_integers(shape[0] if len(shape) == 1 else shape)
        return self._repack(_shapes.reshaped(self.shape, sizes), self._type)

    def view(self, dtype: Any) -> Array:
        """A view of the same bytes as another type. For another size, the last axis changes."""
        number = _dtypes.number_of(dtype)
        size = _dtypes.size_of(number)
        if size == self.itemsize:
            return self._view(0, self.shape, self._strides, number)
        if not self.shape or self.shape[-1] * self.itemsize % size:
            raise ArgumentError(f"the rows of {self!r} hold no whole number of {dtype}")
        return self._repack((*self.shape[:-1], self.shape[-1] * self.itemsize // size), number)

    def _repack(self, shape: tuple[int, ...], number: int) -> Array:
        if not self.is_contiguous:
            raise ArgumentError("this view needs a contiguous array; make one with copy()")
        return self._view(0, shape, _shapes.packed_strides(shape), number)

    # ---- Copies ----

    def copy(self) -> Array:
        """A contiguous copy, on the same device."""
        return array(self, device=self.device)

    def astype(self, dtype: Any) -> Array:
        """A contiguous copy with another type, converted as by `quoin.ops.convert`."""
        return array(self, dtype, device=self.device)

    def __setitem__(self, key: Any, value: Any) -> None:
        """Overwrites the elements, and with them any failure. The value is broadcast."""
        import numpy

        target, number = self[key], self._type
        if value is None or isinstance(value, str):
            raise ArgumentError(f"{value!r} is not a number")
        host = None if is_tensor(value) else to_host(value, number)
        if host is None or number == _dtypes.BFLOAT:
            assign(target, value if host is None else host)
            return
        _check_broadcast(host.shape, target.shape)
        if host.size == 1 and target.is_contiguous:
            target._fill(host.tobytes())
            return
        host = numpy.broadcast_to(host, target.shape)
        # The value may be NumPy's view of a shared target, which the write would change.
        target._write(numpy.ascontiguousarray(host) if _is_private(target) else host.copy())

    def fill(self, value: float) -> None:
        """Sets every element, which also clears a failure."""
        self[...] = value

    def wait(self) -> Array:
        """Waits for the work that writes the array, and raises if it failed. Returns the array."""
        self._wait()
        return self

    def numpy(self) -> NDArray[Any]:
        """Waits for the array, and copies it to the host. Raises if its contents have failed."""
        import numpy

        if self._type == _dtypes.BFLOAT:
            raise ArgumentError("NumPy has no bfloat16; use astype('float32') or view('uint16')")
        host = numpy.empty(self.shape, self.dtype)
        self._read(host)
        return host

    def tobytes(self) -> bytes:
        """The elements' bytes, in row-major order. It waits as `numpy` does."""
        return self.view(f"u{self.itemsize}").numpy().tobytes()

    def tolist(self) -> Any:
        """The elements as nested lists. It waits as `numpy` does."""
        return (self.astype("float32") if self._type == _dtypes.BFLOAT else self).numpy().tolist()

    def item(self) -> Any:
        """The only element, as a Python number. It waits as `numpy` does."""
        if self.size != 1:
            raise ArgumentError(f"{self!r} is not a single number")
        return self[(0,) * self.ndim].tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __eq__(self, other: object) -> Any:
        """Compares on the host, as NumPy does."""
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    def __contains__(self, value: object) -> bool:
        return value in self.numpy()

    __hash__ = object.__hash__

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("this makes a copy; numpy.from_dlpack shares an array's memory")
        host = self.numpy()
        return host if dtype is None else host.astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has the elements, and is loaded onto the default device."""
        return _unpickle, (self.shape, _dtypes.name_of(self._type), self.tobytes())

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __repr__(self) -> str:
        dtype = _dtypes.name_of(self._type)
        return f"<quoin.Array of {dtype}, shape {self.shape}, on {self.device.name}>"

    # ---- DLPack ----

    def __dlpack_device__(self) -> tuple[int, int]:
        gpu = self.device._gpu
        return (_frameworks.CPU, 0) if gpu < 0 else (_frameworks.CUDA, gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lends the memory to another library. It waits for the array, and raises if it failed.

        On unified memory, a Metal array is lent as host memory.
        """
        gpu, is_versioned = self.device._gpu, max_version is not None and max_version[0] >= 1
        place = self.__dlpack_device__() if dl_device is None else tuple(dl_device)
        to_host = place == (_frameworks.CPU, 0)
        if not to_host and place != self.__dlpack_device__():
            raise BufferError(f"{self!r} cannot go to DLPack's device {place}")
        if to_host and "unified_memory" not in self.device.info.features:
            if copy is False:
                raise BufferError(f"the host cannot reach {self!r} without a copy")
            return array(self, device="cpu")._export(is_versioned, True)

        lent = (self.copy() if copy else self).wait()
        if gpu >= 0:
            root = lent._root
            if not root._exports and not root._is_imported:
                root._libraries, root._streams = set(), {}
            _frameworks.note_borrower(root, stream, gpu)
        return lent._export(is_versioned, bool(copy))


def _unpickle(shape: tuple[int, ...], dtype: str, data: bytes) -> Array:
    """Stored pickles name this function, so its module, name and parameters are fixed."""
    number = _dtypes.number_of(dtype)
    if len(data) != math.prod(shape) * _dtypes.size_of(number):
        raise ArgumentError(f"{len(data)} bytes are not an array of {dtype} of the shape {shape}")
    return Array._create(resolve(None), shape, number, data, False, None)


def is_tensor(value: object) -> bool:
    """Whether it is an array that NumPy need not, or cannot, convert."""
    numpy = sys.modules.get("numpy")
    return hasattr(value, "__dlpack__") and not (numpy and isinstance(value, numpy.ndarray))


def describe(tensor: Any, what: str) -> tuple[tuple[int, ...], int, Device | None, bool]:
    """Its shape, type and device, and whether it is contiguous. Host memory has no device."""
    if isinstance(tensor, Array):
        device = None if tensor._is_imported and tensor._is_on_host else tensor.device
        return tensor.shape, tensor._type, device, tensor.is_contiguous
    shape, number, gpu, is_contiguous = _core.describe(tensor, what)
    return shape, number, None if gpu < 0 else device_for(gpu), is_contiguous


def _check_broadcast(shape: tuple[int, ...], target: tuple[int, ...]) -> None:
    if _shapes.broadcast(shape, target) != target:
        raise ArgumentError(f"the shape {shape} does not broadcast to {target}")


def _is_private(tensor: Any) -> bool:
    return isinstance(tensor, Array) and not tensor._is_imported and not tensor._exports


def assign(target: Any, source: Any, device: Device | None = None, is_new: bool = False) -> None:
    """target[...] = source. A plain copy needs no kernel to be compiled."""
    shape, number, home, is_contiguous = describe(source, "the source")
    to_shape, to_number, to_home, to_contiguous = describe(target, "the target")
    _check_broadcast(shape, to_shape)
    if to_number == _dtypes.BOOL != number:
        raise ArgumentError(f"{_dtypes.name_of(number)} is not converted to bool; use a kernel")
    is_plain = is_contiguous and to_contiguous and (shape, number) == (to_shape, to_number)
    lie_apart = is_new or (
        _is_private(source) and _is_private(target) and source._root is not target._root
    )
    name = "copy" if is_plain and lie_apart else "convert"
    _core.operate(name, device or to_home or home or target.device, (target, source))


def empty(
    shape: SupportsIndex | Sequence[SupportsIndex],
    dtype: Any = "float32",
    *,
    device: Device | str | None = None,
    label: str | None = None,
) -> Array:
    """A new array, whose contents are unspecified. The label names it in errors and reports."""
    number = _dtypes.number_of(dtype)
    return Array._create(resolve(device), _shapes.as_shape(shape), number, None, False, label)


def zeros(
    shape: SupportsIndex | Sequence[SupportsIndex],
    dtype: Any = "float32",
    *,
    device: Device | str | None = None,
    label: str | None = None,
) -> Array:
    """A new array of zeros. The label names it in errors and reports."""
    number = _dtypes.number_of(dtype)
    return Array._create(resolve(device), _shapes.as_shape(shape), number, None, True, label)


def to_host(data: Any, number: int | None = None) -> NDArray[Any]:
    """As a contiguous NumPy array, in this machine's byte order. float32 stands in for bfloat16."""
    import numpy

    _frameworks.check_values(data, "the data")
    number = _dtypes.FLOAT if number == _dtypes.BFLOAT else number
    dtype = None if number is None else _dtypes.to_numpy(number)
    host = numpy.asarray(memoryview(data) if isinstance(data, bytes) else data, dtype)
    native = host.dtype.newbyteorder("=")
    _dtypes.number_of(native)
    return numpy.asarray(host, native, order="C")


def array(
    data: Any, dtype: Any = None, *, device: Device | str | None = None, label: str | None = None
) -> Array:
    """A contiguous copy of any array or tensor, or of whatever `numpy.asarray` takes.

    It goes on the device that is named, or the one that holds the data, or the default. NumPy
    converts its own arrays and lists to the dtype; other tensors are converted as by `astype`.
    """
    number = None if dtype is None else _dtypes.number_of(dtype)
    if not is_tensor(data):
        data = to_host(data, number)
        found = _dtypes.number_of(data.dtype)
        if number in (None, found):
            return Array._create(resolve(device), data.shape, found, data, False, label)

    shape, found, home, _ = describe(data, "the data")
    target = home if home and device is None else resolve(device)
    shares_gpu = home and not isinstance(data, Array) and home._gpu == target._gpu
    if home and home is not target and not shares_gpu:
        there = data if isinstance(data, Array) else array(data)
        if number not in (None, found):
            there = there.astype(dtype)
        return Array._create(target, shape, there._type, there.tobytes(), False, label)
    result = Array._create(target, shape, number or found, None, False, label)
    assign(result, data, is_new=True)
    return result


def from_dlpack(tensor: Any, *, device: Device | str | None = None) -> Array:
    """An array that shares the memory of another library's, and keeps that alive.

    Work on it is ordered as on the tensor itself. One in host memory belongs to the CPU, and any
    device's kernels take it. `device` is for a GPU that was opened with options.
    """
    if isinstance(tensor, Array):
        if device is not None and resolve(device) is not tensor.device:
            raise ArgumentError(f"{resolve(device)!r} cannot share {tensor!r}; quoin.array copies")
        return tensor[...]
    library = _frameworks.library_of(type(tensor))
    if library == "torch":
        tensor = tensor.detach()  # the caller may give its own tensor other memory
    gpu = _core.describe(tensor, "the tensor")[2]
    home = resolve(device or ("cpu" if gpu < 0 else device_for(gpu)))
    if home._gpu != gpu or (gpu < 0 and home.info.backend != "cpu"):
        where = "host memory" if gpu < 0 else f"the memory of cuda:{gpu}"
        raise ArgumentError(f"{home!r} cannot share {where}; quoin.array makes a copy")
    shared = Array._import(home, tensor)
    if gpu >= 0:
        shared._libraries, shared._streams = set(), {}
        _frameworks.note_exchange(shared, library, gpu)
    return shared
