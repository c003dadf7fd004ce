"""Programs, their kernels, and tuning."""

from __future__ import annotations

import os

from . import _core
from ._device import Device, resolve
from ._errors import ArgumentError, CompileWarning, Error, NoSuchKernel, choose

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from typing import Any

BOUNDS = ("report", "contain", "off")
LANGUAGES = ("opencl", "msl", "cuda")


class _Build:
    """A program on one device, and the kernels that stand in there for another device's."""

    def __init__(self, device: Device, description: tuple[Any, ...]) -> None:
        self.device, self.program = device, _core.Program.create(device, *description)
        self.kernels: dict[str, Kernel] = {}

    def kernel(self, name: str, is_bound: bool) -> Kernel:
        if name not in self.kernels:
            kernel = Kernel._create(self.program, name, is_bound)
            kernel._name, self.kernels[name] = name, kernel
        return self.kernels[name]


class _Source:
    """A program's description, and its build on the device that it was made on.

    Another device keeps its own build, so that the program does not hold that device open.
    """

    def __init__(self, description: tuple[Any, ...], bound_to: Device | None) -> None:
        self.description, self.is_bound = description, bound_to is not None
        self._home = _Build(resolve(bound_to), description)

    def home(self) -> _Build:
        """After a fork, this is built again."""
        if self._home.device._is_inherited:
            device = resolve(self._home.device if self.is_bound else None)
            self._home = _Build(device, self.description)
        return self._home

    def kernel(self, name: str) -> Kernel:
        """The source does not keep it, so that no cycle keeps the program or its device."""
        kernel = Kernel._create(self.home().program, name, self.is_bound)
        kernel._source, kernel._name = self, name
        return kernel

    def kernel_on(self, device: Device, name: str) -> Kernel:
        build = self.home()
        if device is not build.device:
            if self.is_bound:
                raise ArgumentError(
                    f"kernel '{name}' was made for {build.device!r}, but its arrays or its stream "
                    f"are on {device!r}"
                )
            if self not in device._guests:
                device._guests[self] = _Build(device, self.description)
            build = device._guests[self]
        return build.kernel(name, self.is_bound)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Source, (self.description, self._home.device if self.is_bound else None)


class Program:
    """Kernels in OpenCL C, from `source` or from the file at `path`.

    An error in the source raises here, and its warnings are a CompileWarning.
    Each kernel is an attribute, or `program[name]`. Iterating gives their names. Each device and
    process that runs a kernel compiles the source again, and reads the files that it includes.

    options   build options, such as "-DTILE=16 -I include"
    bounds    "report": an access out of bounds fails the outputs. "contain": it only does no
              harm. "off": it is not checked
    device    binds the program to one device. Otherwise a kernel runs where its arrays are
    headers   the text of files that the source includes, by name
    language  "opencl"; or a device's own, unchecked: "cuda" or "msl"
    """

    def __init__(
        self,
        source: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        options: str = "",
        bounds: str = "report",
        device: Device | str | None = None,
        headers: Mapping[str, str] | None = None,
        language: str = "opencl",
    ) -> None:
        if source is not None and not isinstance(source, str):
            raise ArgumentError(f"source must be a string, not {source!r:.60}; a file is path=")
        if not isinstance(options, str):
            raise ArgumentError(f"options must be one string, such as '-DN=4 -w', not {options!r}")
        if path is not None and source is None:
            path = os.path.abspath(path)
        texts = dict(headers or {})
        if not all(isinstance(it, str) for pair in texts.items() for it in pair):
            raise ArgumentError("headers must map each name to its text, and both must be strings")
        rest = (
            os.fsencode(path or ""),
            options,
            choose("bounds", bounds, BOUNDS),
            choose("language", language, LANGUAGES),
            tuple(texts.items()),
        )
        self._kernels: dict[str, Kernel] = {}
        text = None if source is None else source.encode()
        self._source = _Source((text, *rest), None if device is None else resolve(device))
        # Other devices and processes get this text, even if the file changes.
        if text is None and path is not None and os.path.isfile(path):
            with open(path, "rb") as file:
                self._source.description = (file.read(), *rest)
        if log := self._source.home().program.log():
            import warnings

            warnings.warn(log.rstrip(), CompileWarning, stacklevel=2)

    # It has no public attribute of its own, since that would hide a kernel.

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.home().program.names())

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            self._kernels[name] = self._source.kernel(name)
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or "_source" not in vars(self):
            raise AttributeError(name)
        try:
            kernel = vars(self)[name] = self[name]
        except Error as error:
            if error.code != "INVALID_ARGUMENT":
                raise
            raise NoSuchKernel(str(error), error.code) from None
        return kernel

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self})

    def __repr__(self) -> str:
        return f"<quoin.Program with {', '.join(self) or 'no known kernel'}>"


class Kernel(_core.Kernel):
    """A kernel of a program. Calling it launches it, and does not wait unless host memory is used.

        kernel(*arguments, items=n)
        kernel(*arguments, groups=(gx, gy), group_size=(16, 16))

    Give one of `items` and `groups`. They, `group_size` and `origin` each take an integer or up to
    three. `groups` may also be a quoin.Array of three uint32. `stream` names a Stream.

    A pointer takes an array, or None; a local pointer takes `quoin.local(bytes)`. A scalar takes a
    number whose value fits, a vector a sequence, and a struct a NumPy record or its bytes.
    """

    __slots__ = ("_source", "_name")
    _source: _Source
    _name: str

    @property
    def name(self) -> str:
        """Its name in the source."""
        return self._name

    def bind(self, *arguments: Any, **grid: Any) -> Launch:
        """The same call, to be made later: a candidate for `quoin.tune`."""
        launch = object.__new__(Launch)
        launch._call = (self, arguments, grid)
        return launch

    def _on(self, device: Device) -> Kernel:
        return self._source.kernel_on(device, self._name)

    def _reopen(self) -> Device:
        return self._source.home().device

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._source, self.name)

    def __repr__(self) -> str:
        parameters: list[str] = []
        while parameter := self._parameter(len(parameters)):
            parameters.append(f"{parameter[1]} {parameter[0]}")
        return f"<quoin.Kernel {self.name}({', '.join(parameters)})>"


def _unpickle(source: _Source, name: str) -> Kernel:
    return source.kernel(name)


class Launch:
    """A kernel with its arguments and its grid, from `Kernel.bind`. Calling it launches it."""

    __slots__ = ("_call",)
    _call: tuple[Kernel, tuple[Any, ...], dict[str, Any]]

    def __init__(self) -> None:
        raise TypeError("a quoin.Launch comes from kernel.bind(...)")

    def __call__(self) -> None:
        kernel, arguments, grid = self._call
        kernel(*arguments, **grid)


def tune(key: str, candidates: Iterable[Launch]) -> int | None:
    """Launches the fastest of several ways to do one job, and returns its position.

    The first call with a key waits while it times them all, on copies of what they write. The
    winner is kept in the cache, for later processes too. So the key should name whatever affects
    the choice, such as a rounded size. None means that an input had failed, so that none ran.
    """
    launches = tuple(candidates)
    if not all(isinstance(launch, Launch) for launch in launches):
        raise ArgumentError("each candidate must come from kernel.bind(...)")
    chosen = _core.tune(key, tuple(launch._call for launch in launches))
    return None if chosen < 0 else chosen


class _Out(tuple[object]):
    __slots__ = ()


class _Local(tuple[object]):
    __slots__ = ()


def out(array: Any) -> object:
    """Marks an argument whose every element the kernel overwrites, which clears its failure."""
    return _Out((array,))


def local(size: int) -> object:
    """The argument for a local pointer: this many bytes for each group."""
    return _Local((size,))


_core.set_marks(_Out, _Local)
