"""Times the kernels that ship with Quoin against PyTorch, on one GPU in one process.

Usage: kernels.py MODULE [KERNEL_FOLDER [NAME...]]

Both sides get the same random inputs, and are timed on the device over rounds of back-to-back
calls. The peer is the faster of eager PyTorch and torch.compile, each called directly or replayed
as a CUDA graph. Quoin's results are compared with PyTorch's in float64.
"""

import ctypes
import math
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pytorch

ROUNDS = 15
TOLERANCE = 2e-5  # of the error's norm over the result's

# Shapes are rows and columns of the first input. The kernels move 16 bytes at a time only if the
# length, or the length of a row, allows it, so each kernel also gets a shape that does not.
LARGE = 1 << 26  # elements
WIDTHS = [(LARGE // width, width) for width in (32, 100, 512, 1000, 4096, 8192, 32768, 50257)]
LENGTHS = [(1, 1 << 20), (1, LARGE - 1), (1, LARGE)]
MATRICES = [(16384, 4096), (8191, 8191), (LARGE // 32, 32)]
PRODUCTS = [(16, 4096), (1024, 1024), (4095, 4095), (4096, 4096)]  # the second input is square


class Job(ctypes.Structure):
    """The job of kernels.c."""

    _fields_ = (
        ("folder", ctypes.c_char_p),
        ("name", ctypes.c_char_p),
        ("inputs", ctypes.c_void_p * 3),
        ("input_bytes", ctypes.c_size_t * 3),
        ("output", ctypes.c_void_p),
        ("output_bytes", ctypes.c_size_t),
        ("rows", ctypes.c_size_t),
        ("columns", ctypes.c_size_t),
        ("rounds", ctypes.c_size_t),
        ("calls", ctypes.c_size_t),
        ("round_ms", ctypes.POINTER(ctypes.c_double)),
    )


class Kernel(NamedTuple):
    name: str
    shapes: list[tuple[int, int]]
    inputs: Callable[[int, int], list[Any]]
    function: Callable[..., Any]
    compiles: bool = True  # False where torch.compile would call the same cuBLAS routine


def kernels(torch: Any) -> list[Kernel]:
    functional = torch.nn.functional

    def random(*shape: int) -> Any:
        return torch.randn(*shape, device="cuda")

    def one(rows: int, columns: int) -> list[Any]:
        return [random(rows, columns)]

    def factors(rows: int, columns: int) -> list[Any]:
        return [random(rows, columns), random(columns, columns)]

    return [
        Kernel("softmax", WIDTHS, one, lambda x: torch.softmax(x, 1)),
        Kernel(
            "layer norm",
            WIDTHS,
            lambda r, c: [random(r, c), random(c), random(c)],
            lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
        ),
        Kernel("transpose", MATRICES, one, lambda x: x.t().contiguous()),
        Kernel("float matmul", PRODUCTS, factors, torch.matmul, compiles=False),
        Kernel(
            "half matmul",
            PRODUCTS,
            lambda r, c: [x.half() for x in factors(r, c)],
            torch.matmul,
            compiles=False,
        ),
        Kernel("add", LENGTHS, lambda r, c: [random(r, c), random(r, c)], lambda a, b: a + b),
        Kernel("GELU", LENGTHS, one, lambda x: functional.gelu(x)),
        Kernel("sum", LENGTHS, lambda r, c: [random(r, c) + 1], lambda x: x.sum()),
        Kernel("scan", LENGTHS, one, lambda x: torch.cumsum(x.view(-1), 0)),
    ]


def or_nan(measure: Callable[..., float], *arguments: Any) -> float:
    """A measurement that fails is reported and gives NaN, so that the others still run."""
    try:
        return measure(*arguments)
    except Exception as error:
        print(f"{measure.__name__} failed: {error!r:.400}", file=sys.stderr, flush=True)
        return math.nan


def least(*times: float) -> float:
    return min((time for time in times if not math.isnan(time)), default=math.nan)


def time_rounds(torch: Any, run: Callable[[], None]) -> float:
    """Microseconds for a run."""
    return 1e3 * statistics.median(pytorch.device_ms(torch, run) for _ in range(ROUNDS))


def time_replays(torch: Any, run: Callable[[], None]) -> float:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        run()
    return time_rounds(torch, graph.replay)


def time_pytorch(torch: Any, function: Callable[..., Any], inputs: list[Any], calls: int) -> float:
    """Microseconds for a call. Replaying a graph takes Python's overhead out of short ones."""

    def run() -> None:
        for _ in range(calls):
            function(*inputs)

    direct = time_rounds(torch, run)
    return least(direct, or_nan(time_replays, torch, run)) / calls


def time_compiled(torch: Any, function: Callable[..., Any], inputs: list[Any], calls: int) -> float:
    torch.compiler.reset()  # or it falls back to eager after a few shapes
    return time_pytorch(torch, torch.compile(function, dynamic=False), inputs, calls)


class Quoin(NamedTuple):
    module: ctypes.CDLL
    folder: Path

    def time(self, name: str, inputs: list[Any], output: Any, calls: int) -> float:
        """Microseconds for a call. Fills the output."""
        on_host = [tensor.cpu() for tensor in inputs]
        rounds = (ctypes.c_double * ROUNDS)()
        job = Job(bytes(self.folder), name.encode(), rounds=ROUNDS, calls=calls, round_ms=rounds)
        for i, tensor in enumerate(on_host):
            job.inputs[i], job.input_bytes[i] = tensor.data_ptr(), tensor.nbytes
        job.output, job.output_bytes = output.data_ptr(), output.nbytes
        job.rows, job.columns = on_host[0].shape
        self.module.bench_run.restype = ctypes.c_bool
        if not self.module.bench_run(ctypes.byref(job)):
            raise RuntimeError(f"Quoin's {name} failed")
        return 1e3 * float(statistics.median(rounds)) / calls


def compare(torch: Any, quoin: Quoin, kernel: Kernel, rows: int, columns: int) -> float:
    """Prints a row, and gives Quoin's speed: NaN if its result is wrong."""
    inputs = kernel.inputs(rows, columns)
    calls = 10 if rows * columns > 1 << 20 else 100
    expected = kernel.function(*(tensor.double() for tensor in inputs))
    output = torch.empty(expected.shape, dtype=torch.float32)
    torch.cuda.synchronize()
    ours = quoin.time(kernel.name, inputs, output, calls)
    error = float((output.cuda() - expected).norm() / expected.norm())
    arguments = (torch, kernel.function, inputs, calls)
    eager = or_nan(time_pytorch, *arguments)
    compiled = or_nan(time_compiled, *arguments) if kernel.compiles else math.nan
    speed, is_right = least(eager, compiled) / ours, error < TOLERANCE
    print(
        f"{kernel.name:13} {rows:8} {columns:9} {ours:9.1f} {eager:9.1f} {compiled:9.1f} "
        f"{speed:6.2f}x {error:9.1e}{'' if is_right else '  WRONG'}",
        flush=True,
    )
    return speed if is_right else math.nan


def main(arguments: list[str]) -> int:
    torch = pytorch.load("Quoin against PyTorch")
    if not torch:
        return 0
    folder = Path(arguments[1]) if arguments[1:] else Path(__file__).parents[2] / "kernels"
    quoin = Quoin(ctypes.CDLL(arguments[0]), folder)

    print(
        f"{'microseconds':13} {'rows':>8} {'columns':>9} {'Quoin':>9} {'eager':>9} "
        f"{'compiled':>9} {'speed':>7} {'error':>9}"
    )
    status = 0
    for kernel in kernels(torch):
        if arguments[2:] and kernel.name not in arguments[2:]:
            continue
        speeds = [or_nan(compare, torch, quoin, kernel, *shape) for shape in kernel.shapes]
        if any(map(math.isnan, speeds)):
            status = 1
        else:
            print(f"{kernel.name}: worst {min(speeds):.2f}x, best {max(speeds):.2f}x", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
