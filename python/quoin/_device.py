"""Devices, streams and profiles."""

from __future__ import annotations

import contextvars
import operator
import os
import sys

from . import _core
from ._errors import ArgumentError, choose
from ._reports import DeviceEntry, DeviceInfo, MemoryReport, Stats

# `typing` alone would take longer to import than the whole package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, MutableMapping
    from typing import Any

FEATURES = (
    "double",
    "atomic64",
    "sub_groups",
    "tiles",
    "fma",
    "denormals",
    "unified_memory",
    "ecc",
)
LOG_LEVELS = ("error", "warning", "info", "debug")
NO_LIMIT_NS = 2**64 - 1

_shared: dict[str | None, Device] = {}
# By number, the log of each device that is being opened, since that already has things to say.
_opening: dict[int, Callable[[str, str], object] | None] = {}


def _limit_ns(what: str, seconds: float | None) -> int:
    if seconds is not None and not seconds >= 0:
        raise ArgumentError(f"{what} must be a number of seconds, not {seconds!r}")
    return NO_LIMIT_NS if seconds is None else int(min(seconds * 1e9, NO_LIMIT_NS))


class Device(_core.Device):
    """A GPU or the CPU: "metal", "cuda", "cuda:1" or "cpu".

    Without a name it is the one that QUOIN_DEVICE names, or else the best. Without options, each
    name always gives the same object. With any, the device is independent of the others.

    memory_budget  the most bytes that its arrays may take
    cache_dir      the folder for compiled kernels; "" for none
    trace_path     a file for a trace that Perfetto opens
    cc             the CPU's C compiler
    wait_limit     seconds after which any wait raises, with the code "TIMED_OUT"
    log            is called with a level and a message
    log_level      "error", "warning", "info" or "debug"
    print          is given the kernels' printf output, instead of sys.stdout

    `log` and `print` run in a Python thread, as a call returns or between the main thread's
    instructions. They may call Quoin, and their exceptions are printed. They are not called once
    nothing refers to the device.

    A signal handler runs within 50 ms during a wait, and may call Quoin too. If it needs what the
    waiting call holds, as a write of the awaited array does, that raises after a second.
    """

    _log: Callable[[str, str], object] | None
    _print: Callable[[str], object] | None
    _is_shared: bool
    _guests: MutableMapping[Any, Any]  # for each program that has come from another device
    _description: DeviceInfo

    def __new__(
        cls,
        name: str | None = None,
        *,
        memory_budget: int | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        trace_path: str | os.PathLike[str] | None = None,
        cc: str | os.PathLike[str] | None = None,
        wait_limit: float | None = None,
        log: Callable[[str, str], object] | None = None,
        log_level: str | None = None,
        print: Callable[[str], object] | None = None,
    ) -> Device:
        paths = (cache_dir, trace_path, cc)
        options = (memory_budget, wait_limit, log, log_level, print, *paths)
        is_shared = all(option is None for option in options)
        known = _shared.get(name) if is_shared else None
        if known is not None and not known._is_inherited:
            return known

        if name is not None and not isinstance(name, str):
            raise ArgumentError(f"a device's name must be a string, not {name!r}")
        if memory_budget is not None and not 0 < operator.index(memory_budget) < 2**64:
            raise ArgumentError(f"memory_budget must be a number of bytes, not {memory_budget}")
        if not all(it is None or callable(it) for it in (log, print)):
            raise ArgumentError(f"log and print must be functions, not {log!r} and {print!r}")
        from . import _process

        number = _process.next_number()
        _opening[number] = log
        try:
            self = cls._open(
                number,
                _process.main_thread(),
                name,
                operator.index(memory_budget or 0),
                *(None if path is None else os.fsencode(path) for path in paths),
                0 if wait_limit is None else max(_limit_ns("wait_limit", wait_limit), 1),
                log is not None,
                0 if log_level is None else 1 + choose("log_level", log_level, LOG_LEVELS),
            )
            self._log, self._print, self._is_shared = log, print, is_shared
            info = self._info()
            features = frozenset(
                it for bit, it in enumerate(FEATURES) if info["features"] >> bit & 1
            )
            self._description = DeviceInfo(**{**info, "features": features})
            _process.add(number, self)
        finally:
            del _opening[number]
        return self._share(name) if is_shared else self

    def _share(self, name: str | None) -> Device:
        """Gives the shared device, which another name or thread may have opened already."""
        for key, device in list(_shared.items()):
            if device._is_inherited:
                _shared.pop(key, None)
        shared = _shared[name] = _shared.setdefault(self.name, self)
        if name is None:
            shared._make_default()
        return shared

    @property
    def info(self) -> DeviceInfo:
        """The device's description and limits."""
        return self._description

    @property
    def name(self) -> str:
        """Such as "cuda:0"."""
        return self.info.name

    @property
    def stream(self) -> Stream:
        """The stream that this thread's work goes on, unless a call names another."""
        current = current_stream()
        return current if current and current.device is self else Stream._create(self, None)

    def synchronize(self, timeout: float | None = None) -> None:
        """Waits for the work of all the device's streams, and raises failures that no call has.

        A cancellation does not count. After `timeout` seconds it raises, and the work goes on.
        """
        self._sync(_limit_ns("timeout", timeout))

    def cancel(self) -> None:
        """Stops all the device's work, and so ends any thread's wait for it.

        The outputs fail with "CANCELLED".
        """
        self._cancel()

    def stats(self) -> Stats:
        """Counts launches, batches and compilations."""
        return Stats(**self._stats())

    def memory_report(self) -> MemoryReport:
        """Says how much memory the device's arrays take, and which take the most."""
        return MemoryReport(**self._memory())

    def memory_cleanup(self) -> None:
        """Compacts the device's memory, and gives what is free back to the system."""
        self._cleanup()

    def __repr__(self) -> str:
        return f"quoin.Device({self.name!r}{'' if self._is_shared else ', ...'})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets its shared device of this name. The options stay behind."""
        return Device, (self.name,)


def devices() -> list[DeviceEntry]:
    """Lists every device, best first, and says why each absent one is. It opens none."""
    return [DeviceEntry(**entry) for entry in _core.list_devices()]


def synchronize() -> None:
    """Waits for every open device, and raises a failure that no other call has."""
    from . import _process

    for device in _process.open_devices():
        device.synchronize()


def device_for(gpu: int) -> Device:
    """Where a tensor on this GPU is used, or with -1, one on the host."""
    current = current_stream()
    if current and gpu in (-1, current.device._gpu):
        return current.device
    return Device(None if gpu < 0 else f"cuda:{gpu}")


def resolve(device: Device | str | None) -> Device:
    """Takes the `device` argument of a call."""
    if device is None:
        return device_for(-1)
    if isinstance(device, Device):
        return Device(device.name) if device._is_inherited and device._is_shared else device
    return Device(device)


def deliver(number: int, level: int, message: bytes) -> object:
    """Takes a line of a device's log, or at level 0, a launch's printf output."""
    from . import _process

    log, device = _opening.get(number), _process.find(number)
    log = device._log if device else log
    text = message.decode(errors="backslashreplace")
    try:
        if log is not None and level:
            return log(LOG_LEVELS[level - 1], text)
        if device and device._print is not None and not level:
            return device._print(text)
    except Exception as error:  # it may have nothing to do with the code that is running
        return sys.excepthook(type(error), error, error.__traceback__)
    return sys.stdout.write(text) if sys.stdout and not level else None


# The stream of the innermost `with` block, and this variable's value outside that block.
_entered: contextvars.ContextVar[tuple[Any, ...]] = contextvars.ContextVar("stream", default=())


def current_stream() -> Stream | None:
    entered = _entered.get()
    return entered[0] if entered and not entered[0].device._is_inherited else None


class Stream(_core.Stream):
    """A sequence of work. Streams only let work overlap: Quoin orders whatever conflicts.

    Inside `with stream:`, this thread's or task's work on the stream's device goes on it, and new
    arrays go on that device. A launch also takes `stream=`.
    """

    __slots__ = ()

    def __new__(cls, device: Device | str | None = None, *, label: str | None = None) -> Stream:
        return cls._create(resolve(device), "stream" if label is None else label)

    def synchronize(self, timeout: float | None = None) -> None:
        """Waits for the stream's work, and raises its first failure that has not been raised.

        After `timeout` seconds it raises with the code "TIMED_OUT", and the work goes on.
        """
        self._sync(_limit_ns("timeout", timeout))

    def cancel(self) -> None:
        """Stops the stream's work, from any thread. Its outputs fail with "CANCELLED"."""
        self._cancel()

    def __enter__(self) -> Stream:
        _core.track_streams(_entered.get)
        _entered.set((self, _entered.get()))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[1])


class Profile:
    """Times the work that this thread gives a device inside a `with` block.

    The end of the block waits for that work, and raises if any of it failed. `seconds` then has the
    time on the device, from the start of the first launch to the end of the last.
    """

    seconds: float
    launches: int

    def __init__(self, device: Device | str | None = None) -> None:
        self._device = device
        self.seconds, self.launches = 0.0, 0

    def __enter__(self) -> Profile:
        self._stream = resolve(self._device).stream
        self._timer = _core.Timer.begin(self._stream)
        self._stream.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._stream.__exit__()
        timer = self._timer
        del self._timer
        if kind is None:
            device_ns, self.launches = timer.end()
            self.seconds = device_ns / 1e9

    def __repr__(self) -> str:
        return f"<quoin.Profile: {self.launches} launches in {self.seconds * 1e3:.3f} ms>"
