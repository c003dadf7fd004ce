"""Write a kernel once, in C, and run it on Apple Metal, NVIDIA CUDA or CPU SIMD.

    saxpy = quoin.Program(source).saxpy
    y = quoin.array(numpy.ones(n, "f"))
    saxpy(y, x, 2.0, items=n)
    y.numpy()

An argument may be a Quoin array, or anything with DLPack or the buffer protocol. Importing the
package opens no device, and does not import NumPy.
"""

from . import _core, ops
from ._array import Array, array, empty, from_dlpack, zeros
from ._device import Device, Profile, Stream, devices, synchronize
from ._errors import ArgumentError, CompileWarning, Error
from ._program import Kernel, Launch, Program, local, out, tune
from ._reports import DeviceEntry, DeviceInfo, MemoryReport, Stats

__version__: str = _core.version

__all__ = [
    "ArgumentError",
    "Array",
    "CompileWarning",
    "Device",
    "DeviceEntry",
    "DeviceInfo",
    "Error",
    "Kernel",
    "Launch",
    "MemoryReport",
    "Profile",
    "Program",
    "Stats",
    "Stream",
    "array",
    "devices",
    "empty",
    "from_dlpack",
    "local",
    "ops",
    "out",
    "synchronize",
    "tune",
    "zeros",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    if _name != "ops":
        globals()[_name].__module__ = __name__
for _name in ops.__all__:
    getattr(ops, _name).__module__ = ops.__name__
del _name
