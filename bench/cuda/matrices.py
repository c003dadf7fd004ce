"""Times the kernels of examples/matrices against PyTorch, on one GPU in one process.

Usage: matrices.py [--folder=SOURCES] MODULE [PATTERN [OPTIONS...]]

PATTERN is a regular expression that picks rows by their names. Each OPTIONS is an alternative: one
argument of build options to add, such as "-DITEMS=128 -DROWS=128 -DCOLUMNS=128", or "" for none.

A GPU lowers its clock under a steady load. So the sides take turns, in short bursts with pauses
between them, and each figure is the median device time of its bursts. Both sides get the same
normal random inputs. The error is that of Quoin's worst element against float64, as a fraction of
that element's size plus its row's root mean square.
"""

import ctypes
import functools
import math
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import pytorch

ROUNDS = 11
BURST_MS = 3.0
PAUSE_S = 0.015
HEADS_ALONG_X = 16  # see attention.cl

Shape = tuple[int, ...]


class Type(NamedTuple):
    dtype: str  # PyTorch's name
    size: int
    tolerance: float


TYPES = {
    "half": Type("float16", 2, 2**-7),
    "bfloat": Type("bfloat16", 2, 2**-4),
    "float": Type("float32", 4, 2**-13),
}

# ---- What is measured ----


class Case(NamedTuple):
    group: str
    kernel: str
    type: str
    sizes: tuple[int, int, int]  # m, n and k; or for attention, heads, n and the size of a head
    transposed: str = ""  # which of A and B
    extra_options: str = ""

    def name(self) -> str:
        suffix = "".join(f" {operand}t" for operand in self.transposed)
        return f"{self.group} {self.type} {'x'.join(map(str, self.sizes))}{suffix}"

    def options(self) -> str:
        words = [f"-DT={self.type}", *(f"-DTRANSPOSE_{operand}" for operand in self.transposed)]
        if self.kernel == "attention":
            words.append(f"-DHEAD={self.sizes[2]}")
        return " ".join([*words, self.extra_options])

    def allows_tf32(self) -> bool:
        return "-quoin-tf32" in self.extra_options

    def shapes(self) -> list[Shape]:
        """Of the output, then the inputs."""
        m, n, k = self.sizes
        if self.kernel == "attention":
            return [self.sizes] * 4
        if self.kernel == "linear":
            return [(m, n), (m, k), (n, k), (n,)]
        a = (k, m) if "A" in self.transposed else (m, k)
        return [(m, n), a, (n, k) if "B" in self.transposed else (k, n)]

    def operations(self) -> int:
        """Causal attention has two products, and needs half of each."""
        return 2 * math.prod(self.sizes) * (self.sizes[1] if self.kernel == "attention" else 1)


def all_cases() -> Iterator[Case]:
    small, medium, large = ((n, n, n) for n in (2048, 4096, 8192))
    transposes = ("A", "B", "AB")
    for kernel in "matmul", "linear":
        for type in "half", "bfloat":
            yield from (Case(kernel, kernel, type, sizes) for sizes in (medium, large))
    ragged = (4000, 4080, 4048), (4000, 4072, 4040)  # rows lie on 32 bytes, and on only 16
    for sizes in small, (8192, 8192, 1024), *ragged, (4095, 4097, 4093):
        yield Case("sweep", "matmul", "half", sizes)
    yield from (Case("sweep", "matmul", "half", medium, which) for which in transposes)
    for group, options in ("ieee", ""), ("tf32", "-quoin-tf32"):
        yield Case(group, "matmul", "float", small, "", options)
        for which in "", *transposes:
            yield Case(group, "matmul", "float", medium, which, options)
    for path in "no-maps", "sub-group", "fma":
        yield Case(path, "matmul", "half", medium, "", f"-quoin-products={path}")
    for group, heads, n in ("attention", 64, 4096), ("attention-short", 256, 1024):
        for type in "half", "bfloat":
            yield from (Case(group, "attention", type, (heads, n, head)) for head in (64, 128))


# ---- PyTorch's side ----


def random_inputs(torch: Any, case: Case) -> list[Any]:
    inputs = [torch.randn(shape, device="cuda") for shape in case.shapes()[1:]]
    if case.kernel == "linear":  # keeps the sums where GELU curves
        inputs[1] /= math.sqrt(case.sizes[2])
    return [tensor.to(getattr(torch, TYPES[case.type].dtype)) for tensor in inputs]


def peer(torch: Any, case: Case, inputs: list[Any]) -> Callable[[], Any]:
    functional = torch.nn.functional
    if case.kernel == "attention":  # the fused kernels need four axes
        q, k, v = (x.view(-1, HEADS_ALONG_X, *x.shape[1:]) for x in inputs)
        return lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    if case.kernel == "linear":
        return lambda: functional.gelu(functional.linear(*inputs), approximate="tanh")
    a, b = (inputs[i].t() if "AB"[i] in case.transposed else inputs[i] for i in range(2))
    return lambda: torch.matmul(a, b)


def reference(torch: Any, case: Case, inputs: list[Any]) -> Any:
    wide = [tensor.double() for tensor in inputs]
    if case.kernel != "attention":
        return peer(torch, case, wide)()
    heads, n, head = case.sizes
    q, k, v = wide
    mask = torch.full((n, n), -math.inf, dtype=q.dtype, device=q.device).triu(1)
    return torch.stack(
        [(q[h] / math.sqrt(head) @ k[h].t() + mask).softmax(1) @ v[h] for h in range(heads)]
    )


def worst_error(result: Any, expected: Any) -> float:
    """NaN if any element is."""
    scale = expected.abs() + expected.square().mean(-1, keepdim=True).sqrt()
    return float(((result.to(expected.device).double() - expected).abs() / scale).max())


# ---- Quoin's side ----


class Tensor(ctypes.Structure):
    """The tensor of matrices.c."""

    _fields_ = (
        ("element_size", ctypes.c_size_t),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.c_size_t * 3),
        ("data", ctypes.c_void_p),
        ("buffer", ctypes.c_void_p),
    )


class Job(ctypes.Structure):
    """The job of matrices.c."""

    _fields_ = (
        ("device", ctypes.c_void_p),
        ("kernel", ctypes.c_void_p),
        ("groups", ctypes.c_size_t * 3),
        ("tensors", Tensor * 4),
        ("scale", ctypes.c_float),
    )


class Quoin:
    def __init__(self, module: str, folder: Path) -> None:
        self.module, self.folder = ctypes.CDLL(os.path.abspath(module)), folder
        self.module.bench_open.restype = self.module.bench_kernel.restype = ctypes.c_void_p
        self.module.bench_macro.restype = ctypes.c_size_t
        for name in "bench_compile", "bench_burst", "bench_read":
            getattr(self.module, name).restype = ctypes.c_bool
        self.device = ctypes.c_void_p(self.module.bench_open(b"cuda:0"))
        self.kernels: dict[tuple[str, str], tuple[int, list[int]]] = {}

    def kernel(self, name: str, options: str) -> tuple[int, list[int]]:
        """The kernel, and the sides of its tile: zeros if the source has a mistake."""
        if (name, options) not in self.kernels:
            path = self.folder / ("attention.cl" if name == "attention" else "products.cl")
            macros = [b"ROWS"] if name == "attention" else [b"ROWS", b"COLUMNS"]
            source, words = path.read_bytes(), options.encode()
            self.kernels[name, options] = (
                self.module.bench_kernel(self.device, bytes(path), words, name.encode()),
                [self.module.bench_macro(self.device, source, words, macro) for macro in macros],
            )
        return self.kernels[name, options]

    def job(self, case: Case, options: str) -> Job:
        """Without a kernel if the source has a mistake."""
        kernel, tile = self.kernel(case.kernel, f"{case.options()} {options}")
        if not all(tile):
            return Job()
        job, (m, n, k) = Job(self.device, kernel), case.sizes
        if case.kernel == "attention":
            job.groups[:] = HEADS_ALONG_X, math.ceil(n / tile[0]), m // HEADS_ALONG_X
            job.scale = math.log2(math.e) / math.sqrt(k)
        else:
            job.groups[:] = math.ceil(m / tile[0]) * math.ceil(n / tile[1]), 1, 1
        for i, shape in enumerate(case.shapes()):
            is_bias = len(shape) == 1
            job.tensors[i] = Tensor(4 if is_bias else TYPES[case.type].size, len(shape), shape)
        return job

    def compile(self, jobs: list[Job]) -> None:
        """In parallel. A job that fails loses its kernel."""

        def compile_one(job: Job) -> None:
            if job.kernel and not self.module.bench_compile(ctypes.byref(job)):
                job.kernel = None

        # Jobs that share a kernel may wait for each other, so one of each goes first.
        leaders = {job.kernel: job for job in jobs}
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
            list(pool.map(compile_one, sorted(jobs, key=lambda j: j is not leaders[j.kernel])))

    def device_ms(self, job: Job, calls: int) -> float:
        """NaN if the job fails, and it then loses its kernel."""
        ms = ctypes.c_double()
        arguments = ctypes.byref(job), ctypes.c_size_t(calls), ctypes.byref(ms)
        if job.kernel and self.module.bench_burst(*arguments):
            return ms.value
        job.kernel = None
        return math.nan


# ---- The comparison ----


def time_in_turns(sides: list[Callable[[int], float]]) -> list[float]:
    """Milliseconds for a call of each side. A side takes a count of calls, and times them."""
    estimates = [min(side(1), side(2) / 2) for side in sides]
    counts = [min(math.ceil(BURST_MS / ms), 200) if ms > 0 else 1 for ms in estimates]
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(ROUNDS):
        for i, side in enumerate(sides):
            time.sleep(PAUSE_S)
            times[i].append(side(counts[i]) / counts[i])
    return [statistics.median(ms) if all(t > 0 for t in ms) else math.nan for ms in times]


def compare(
    torch: Any, quoin: Quoin, case: Case, jobs: list[Job], labels: list[str]
) -> list[float]:
    """Prints a row for each job, and gives their speeds: NaN where a result is wrong."""
    inputs = random_inputs(torch, case)
    expected = reference(torch, case, inputs)
    output = torch.empty(expected.shape, dtype=inputs[0].dtype)
    on_host = [output, *((x.float() if x.dim() == 1 else x).cpu() for x in inputs)]
    for job in jobs:
        if job.kernel:
            for i, tensor in enumerate(on_host):
                job.tensors[i].data = tensor.data_ptr()
            quoin.module.bench_load(ctypes.byref(job))

    torch.backends.cuda.matmul.allow_tf32 = case.allows_tf32()
    their_ms, *our_ms = time_in_turns(
        [
            functools.partial(pytorch.device_ms, torch, peer(torch, case, inputs)),
            *(functools.partial(quoin.device_ms, job) for job in jobs),
        ]
    )

    tolerance = TYPES["half" if case.allows_tf32() else case.type].tolerance
    speeds, work = [], case.operations() / 1e9
    for i, job in enumerate(jobs):
        has_run = job.kernel and quoin.module.bench_read(ctypes.byref(job))
        quoin.module.bench_unload(ctypes.byref(job))
        error = worst_error(output, expected) if has_run else math.nan
        speed, is_right = their_ms / our_ms[i], error < tolerance
        verdict = "" if is_right else "  WRONG" if has_run else "  FAILED"
        print(
            f"{case.name():36} {work / our_ms[i]:7.1f} {work / their_ms:7.1f} {speed:6.2f}x "
            f"{error:9.1e}{verdict}{labels[i]}",
            flush=True,
        )
        speeds.append(speed if is_right else math.nan)
    return speeds


def summarize(speeds: dict[Case, list[float]], labels: list[str]) -> None:
    for group in dict.fromkeys(case.group for case in speeds):
        for i, label in enumerate(labels):
            points = [(row[i], case.name()) for case, row in speeds.items() if case.group == group]
            if any(math.isnan(speed) for speed, _ in points):
                print(f"{group}: failed{label}")
            else:
                (worst, name), (best, _) = min(points), max(points)
                print(f"{group}: worst {worst:.2f}x ({name}), best {best:.2f}x{label}")


def main(arguments: list[str]) -> int:
    folder = Path(__file__).resolve().parents[2] / "examples" / "matrices"
    if arguments and arguments[0].startswith("--folder="):
        folder = Path(arguments.pop(0).partition("=")[2])
    pattern, alternatives = "".join(arguments[1:2]), arguments[2:] or [""]
    cases = [case for case in all_cases() if re.search(pattern, case.name())]
    if not arguments or not cases:
        print(__doc__, "The rows:", *(case.name() for case in all_cases()), sep="\n")
        return 2
    torch = pytorch.load("Matrix products against PyTorch")
    if not torch:
        return 0
    quoin = Quoin(arguments[0], folder)
    if not quoin.device:
        return 1
    jobs = {case: [quoin.job(case, options) for options in alternatives] for case in cases}
    quoin.compile([job for row in jobs.values() for job in row])

    print(f"{'TFLOP/s':36} {'Quoin':>7} {'PyTorch':>7} {'speed':>7} {'error':>9}", flush=True)
    labels = [f"  {options}" if options else "" for options in alternatives]
    speeds = {case: compare(torch, quoin, case, jobs[case], labels) for case in cases}
    summarize(speeds, labels)
    return int(any(math.isnan(speed) for row in speeds.values() for speed in row))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
