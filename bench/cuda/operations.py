"""Times the operations of <quoin/ops.h> against PyTorch, on one GPU in one process.

Both sides read the same random tensors. They take turns, in bursts of back-to-back calls, and each
has its median device time. The peer is the faster of eager PyTorch and torch.compile in its default
mode, replayed as a CUDA graph where that is possible.
Quoin's results are compared with PyTorch's in float64.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import functools
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import chart
import pytorch
from binding import SIZES, Buffer, Device, Library

ROUNDS, BURST_MS, PAUSE_S = 7, 2.0, 0.004
OPERATIONS = ("matmul", "softmax", "layer norm", "reduce", "scan", "select", "sort", "attention")
TYPE_CODES = {"half": "<f2", "float": "<f4", "int": "<i4", "long": "<i8", "uchar": "|u1"}

LARGE = 1 << 26  # elements
WIDTHS = (32, 100, 1000, 4096, 8192, 50257, 1_000_000)

# Inputs and outputs of layers of GPT-2 and Llama. A T marks a factor that is stored transposed, as
# PyTorch stores weights.
LAYERS = ((768, 3072, "a b"), (4096, 4096, "a bT"), (11008, 4096, "a bT"))
PRODUCTS = [(1, m, k, n, form) for k, n, form in LAYERS for m in (1, 8, 64, 512, 4096)] + [
    (1, 77, 768, 50257, "a bT"),
    (1, 1000, 1001, 999, "a b"),
    (1, 4095, 4093, 4097, "a b"),
    (1, 768, 8192, 3072, "aT b"),
    (1, 2048, 2048, 2048, "aT bT"),
    (96, 512, 64, 512, "a bT"),
    (96, 512, 512, 64, "a b"),
    (8, 1024, 1024, 1024, "a b"),
]

# The type, sequences, heads of q and of k, queries, keys, and the size of a head.
ATTENTIONS = (
    ("half", 1, 16, 16, 4096, 4096, 64),
    ("half", 2, 32, 8, 2048, 2048, 128),
    ("half", 1, 32, 32, 1, 4096, 128),
    ("half", 16, 32, 8, 1, 2048, 128),
    ("float", 1, 12, 12, 512, 512, 64),
    ("float", 4, 16, 16, 2048, 2048, 64),
    ("float", 1, 12, 12, 1, 1000, 64),
)


class Job(ctypes.Structure):
    """The job of operations.c."""

    _fields_ = (
        ("operation", ctypes.c_int),
        ("axis", ctypes.c_int32),
        ("ops", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
        ("tensors", ctypes.c_void_p * 4),
    )


class Tensor(NamedTuple):
    kind: str
    shape: Sequence[int]
    is_turned: bool = False  # its last two axes are stored the other way around


class Case(NamedTuple):
    label: str
    operation: str
    outputs: list[Tensor]
    inputs: list[Tensor]
    peer: Callable[..., Any]
    axis: int = 0


def products(torch: Any) -> Iterator[Case]:
    for kind in ("half", "float"):
        for count, m, k, n, form in PRODUCTS:
            batch = [count] * (count > 1)
            a, b = (
                Tensor(kind, [*batch, m, k], "aT" in form),
                Tensor(kind, [*batch, k, n], "bT" in form),
            )
            label = f"{kind}, {f'{count} of ' * (count > 1)}{m} x {k} x {n}, {form}"
            c = Tensor(kind, [*batch, m, n])
            yield Case(label.replace("T", "ᵀ"), "matmul", [c], [a, b], torch.matmul)


def rows(torch: Any) -> Iterator[Case]:
    def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
        return torch.nn.functional.layer_norm(x, weight.shape, weight, bias)

    matrices = [(width, Tensor("float", [LARGE // width, width])) for width in WIDTHS]
    for width, x in matrices:
        yield Case(f"softmax, {width:,} wide", "softmax", [x], [x], lambda x: torch.softmax(x, 1))
    for width, x in matrices:
        row = Tensor("float", [width])
        yield Case(f"layer norm, {width:,} wide", "layer norm", [x], [x, row, row], layer_norm)
    for axis, name in ((1, "row"), (0, "column")):
        for width, x in matrices:
            y, total = Tensor("float", [x.shape[1 - axis]]), functools.partial(torch.sum, dim=axis)
            yield Case(f"sum of each {name}, {width:,} wide", "reduce", [y], [x], total, axis)


def lists(torch: Any) -> Iterator[Case]:
    """PyTorch sorts pairs only as keys and their 64-bit indices, so Quoin gets those values."""
    flags, places = Tensor("uchar", [LARGE]), Tensor("long", [LARGE])
    for kind in ("float", "int"):
        x = Tensor(kind, [LARGE])
        yield Case(f"scan, {kind}", "scan", [x], [x], lambda x: torch.cumsum(x, 0, dtype=x.dtype))
        yield Case(
            f"select half, {kind}",
            "select",
            [x, Tensor("int", [1])],
            [x, flags],
            lambda x, flags: x[flags],
        )
        yield Case(
            f"sort pairs, {kind} and long",
            "sort",
            [x, places],
            [x, places],
            lambda keys, _: tuple(torch.sort(keys, stable=True)),
        )


def attention(torch: Any) -> Iterator[Case]:
    def attend(q: Any, k: Any, v: Any) -> Any:
        fused = torch.nn.functional.scaled_dot_product_attention
        return fused(q, k, v, is_causal=q.shape[2] > 1, enable_gqa=q.shape[1] > k.shape[1])

    for kind, batch, heads, shared, queries, keys, size in ATTENTIONS:
        q, k = (
            Tensor(kind, [batch, heads, queries, size]),
            Tensor(kind, [batch, shared, keys, size]),
        )
        groups = f" on {shared}" * (shared < heads)
        label = f"{kind}, {batch} x {heads}{groups} heads of {size}, {queries} x {keys}"
        yield Case(label, "attention", [q], [q, k, k], attend)


SWEEPS = {
    "matmul": ("Matrix products, m x k x n", products),
    "rows": ("Softmax, layer norm and sums of 2^26 floats", rows),
    "lists": ("Scan, select and sort of 2^26 elements", lists),
    "attention": ("Causal attention, queries x keys", attention),
}


class Bench:
    def __init__(self, torch: Any, module: Path, compiles: bool) -> None:
        self.torch, self.compiles = torch, compiles
        self.device = Device(Library(module), "cuda:0")
        self.pins = contextlib.ExitStack()  # of the case that is running

    def share(self, tensors: list[Tensor]) -> tuple[list[Buffer], list[Any]]:
        """Each side's view of the same new memory."""
        memory = [self.device.buffer(math.prod(t.shape) * SIZES[t.kind]) for t in tensors]
        ours, theirs = [], []
        for tensor, buffer in zip(tensors, memory):
            shape = tuple(tensor.shape)
            stored = (*shape[:-2], shape[-1], shape[-2]) if tensor.is_turned else shape
            interface = {"shape": stored, "typestr": TYPE_CODES[tensor.kind], "version": 2}
            interface["data"] = (self.pins.enter_context(buffer.pinned()), False)
            view = self.torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
            view = view.view(self.torch.bool) if tensor.kind == "uchar" else view
            theirs.append(view.mT if tensor.is_turned else view)
            ours.append(buffer.tensor(tensor.kind, shape, theirs[-1].stride()))
        return ours, theirs

    def prepare(self, case: Case) -> tuple[Job, list[Buffer], list[Any]]:
        ours, theirs = self.share(case.outputs + case.inputs)
        for tensor, view in zip(case.outputs + case.inputs, theirs):
            if tensor.kind == "long":
                self.torch.arange(len(view), out=view)
            elif tensor.kind in ("int", "uchar"):
                view.random_(0, 2 if tensor.kind == "uchar" else 2**31 - 1)
            else:
                view.normal_()
        self.torch.cuda.synchronize()
        job = Job(OPERATIONS.index(case.operation), case.axis, self.device.ops, self.device.stream)
        job.tensors[: len(ours)] = [buffer.handle for buffer in ours]
        return job, ours, theirs

    def quoin_ms(self, job: Job, calls: int) -> float:
        ms, repeat = ctypes.c_double(), self.device.library.calls.bench_repeat
        repeat.restype = ctypes.c_bool
        if not repeat(ctypes.byref(job), ctypes.c_size_t(calls), ctypes.byref(ms)):
            raise RuntimeError("Quoin's operation failed")
        return ms.value

    def peer_ms(self, case: Case, function: Any, inputs: list[Any], calls: int) -> Any:
        def burst() -> None:
            for _ in range(calls):
                function(*inputs)

        # Selecting waits for its count, so no graph can hold it.
        run = burst if case.operation == "select" else pytorch.captured(self.torch, burst)
        return functools.partial(pytorch.device_ms, self.torch, run)

    def is_right(self, case: Case, outputs: list[Any], inputs: list[Any]) -> bool:
        expected = case.peer(*(x.double() if x.is_floating_point() else x for x in inputs))
        pairs = zip(outputs, expected if isinstance(expected, tuple) else (expected,))
        return all(
            float((found[: len(right)] - right).norm() / right.norm())
            < (1e-3 if found.itemsize == 2 else 2e-5)
            if found.is_floating_point()
            else self.torch.equal(found[: len(right)], right)
            for found, right in pairs
        )

    def compare(self, case: Case) -> float:
        with self.pins:
            return self.race(case)

    def race(self, case: Case) -> float:
        """Prints a row, and gives Quoin's speed."""
        job, _kept, views = self.prepare(case)
        outputs, inputs = views[: len(case.outputs)], views[len(case.outputs) :]
        self.quoin_ms(job, 1)
        calls = max(1, min(500, round(BURST_MS / (self.quoin_ms(job, 3) / 3))))
        if not self.is_right(case, outputs, inputs):
            raise RuntimeError(f"{case.label}: Quoin's result is wrong")
        functions = [case.peer]
        if self.compiles:
            self.torch.compiler.reset()  # or it falls back to eager after a few shapes
            functions.append(self.torch.compile(case.peer, dynamic=False))
        sides = [functools.partial(self.quoin_ms, job, calls)]
        sides += [self.peer_ms(case, function, inputs, calls) for function in functions]
        times: list[list[float]] = [[] for _ in sides]
        for _ in range(ROUNDS):
            for side, own in zip(sides, times):
                time.sleep(PAUSE_S)
                own.append(side())
        ours, *peers = (1e3 * statistics.median(own) / calls for own in times)
        columns = "".join(f"{us:10.1f}" for us in (ours, *peers))
        print(f"{case.label:42}{columns:30}{min(peers) / ours:7.2f}x", flush=True)
        return min(peers) / ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, help="the build of operations.c")
    parser.add_argument("--only", nargs="+", choices=SWEEPS, default=list(SWEEPS))
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of each sweep")
    options = parser.parse_args()
    torch = pytorch.load("Operations against PyTorch")
    if not torch:
        return 0
    bench = Bench(torch, options.module, not options.eager)
    for name in options.only:
        title, cases = SWEEPS[name]
        print(f"\n{'microseconds':42}{'Quoin':>10}{'eager':>10}{'compiled':>10}{'speed':>8}")
        speeds = [(case.label, bench.compare(case)) for case in cases(torch)]
        print(f"{title}: {chart.summary(speeds)}", flush=True)
        if options.pictures:
            title += f", against PyTorch on an {torch.cuda.get_device_name()}"
            chart.draw(options.pictures / f"{name}.svg", title, speeds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
