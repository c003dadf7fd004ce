"""Other libraries' tensors, and which CUDA streams their work is on.

DLPack orders a tensor only at the moment of the exchange. A kernel that works in place must also
come before its library's next operation, so the library's current stream has to be known. A set of
streams is a dictionary from each handle to the object that keeps it alive.
"""

from __future__ import annotations

import sys

from . import _core
from ._errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from ._array import Array

CPU, CUDA, CUDA_MANAGED = 1, 2, 13
LEGACY_STREAM = 1

# For any other library. It is asked to order its work before the legacy stream, and a call that
# writes its tensor waits on the host.
UNKNOWN: dict[int, object] = {LEGACY_STREAM: None, -1: None}

_libraries: dict[type, str] = {}
_before_dlpack_1: set[type] = set()


def _torch_stream(gpu: int) -> dict[int, object]:
    torch = sys.modules["torch"]
    if not torch.cuda.is_initialized():
        return {}
    handle = _core.torch_stream(torch_exchange(torch.Tensor), gpu)
    if handle is None:
        handle = torch.cuda.current_stream(gpu).cuda_stream
    return {handle or LEGACY_STREAM: None}  # PyTorch never destroys a stream


def _cupy_stream(gpu: int) -> dict[int, object]:
    stream = sys.modules["cupy"].cuda.get_current_stream(gpu)
    return {stream.ptr or LEGACY_STREAM: stream}


# Each library's class of tensors, and its current stream.
LIBRARIES = {"torch": ("Tensor", _torch_stream), "cupy": ("ndarray", _cupy_stream)}


def library_of(kind: type) -> str | None:
    if kind not in _libraries:
        for name, (base, _) in LIBRARIES.items():
            if issubclass(kind, getattr(sys.modules.get(name), base, ())):
                _libraries[kind] = name
    return _libraries.get(kind)


def streams_of(library: str | None, gpu: int) -> dict[int, object]:
    return LIBRARIES[library][1](gpu) if library else UNKNOWN


def torch_exchange(kind: type) -> object:
    """The capsule with DLPack's C interface, for a tensor of PyTorch's that has it."""
    return getattr(kind, "__dlpack_c_exchange_api__", None) if library_of(kind) == "torch" else None


def _is_masked_array(kind: type) -> bool:
    return issubclass(kind, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ()))


def classify(kind: type) -> tuple[object, bool]:
    """Its torch_exchange, and whether each array of the type needs check_values."""
    exchange = torch_exchange(kind)
    return exchange, _is_masked_array(kind) or (library_of(kind) == "torch" and not exchange)


def check_values(array: Any, what: str) -> None:
    """Refuses an array whose memory does not hold the values that its library shows."""
    if _is_masked_array(type(array)):
        if b"\1" in sys.modules["numpy.ma"].getmask(array).tobytes():
            raise ArgumentError(f"{what} has masked elements; pass its filled() or its data")
    elif library_of(type(array)) == "torch":
        if array.is_neg():
            raise ArgumentError(f"{what} is negated by a flag, as is_neg() shows; pass a clone")
        # A view of a tensor without storage has its offset for an address.
        if array.numel() and array.data_ptr() == array.storage_offset() * array.element_size():
            raise ArgumentError(f"{what} has no memory")


def _capsule(tensor: Any, **options: object) -> object:
    if type(tensor) not in _before_dlpack_1:
        try:
            return tensor.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            capsule = tensor.__dlpack__(**options)
            _before_dlpack_1.add(type(tensor))
            return capsule
    return tensor.__dlpack__(**options)


def refuse(what: str, reason: object) -> NoReturn:
    first_line = str(reason).partition("\n")[0]
    raise ArgumentError(f"{what} cannot be shared: {first_line}") from None


def borrow(tensor: Any, what: str) -> tuple[object, dict[int, object]]:
    """The tensor's DLPack capsule, and the streams that its library is using."""
    if not hasattr(tensor, "__dlpack__"):
        raise ArgumentError(
            f"{what} must be an array: a quoin.Array, or anything with DLPack or the buffer "
            f"protocol; not {type(tensor).__name__}"
        )
    library = library_of(type(tensor))
    if library == "torch":
        tensor = tensor.detach()
    kind, gpu = tensor.__dlpack_device__()
    try:
        if kind not in (CUDA, CUDA_MANAGED):
            return _capsule(tensor), {}
        return _capsule(tensor, stream=-1 if library else LEGACY_STREAM), streams_of(library, gpu)
    except BufferError as error:
        refuse(what, error)


def streams_around(root: Array, gpu: int) -> dict[int, object]:
    """For an array that is shared: its libraries' streams now, and those at each exchange."""
    streams: dict[int, object] = {}
    for library in tuple(root._libraries):
        streams.update(streams_of(library, gpu))
    streams.update(root._streams)
    return streams


def note_exchange(root: Array, library: str | None, gpu: int) -> None:
    root._libraries.add(library)
    root._streams.update(streams_of(library, gpu))


def note_borrower(root: Array, stream: int | None, gpu: int) -> None:
    """DLPack tells only the borrower's stream. It is any loaded library that has that current."""
    handle = stream or LEGACY_STREAM
    loaded = (name for name in LIBRARIES if sys.modules.get(name))
    found: list[str | None] = [it for it in loaded if handle == -1 or handle in streams_of(it, gpu)]
    for library in found or [None]:
        note_exchange(root, library, gpu)
