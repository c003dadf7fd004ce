"""Races the kernels that ship with Quoin against PyTorch, on one GPU in one process.

Usage: kernels.py MODULE [KERNEL_FOLDER [NAME...]]

Both sides get the same random inputs, and are timed on the device over rounds of back-to-back
calls. Quoin's results are held against PyTorch's in float64.
"""

import ctypes
import importlib
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

ROUNDS = 15
CALLS = 10
ROWS, COLUMNS = 16384, 4096
TOLERANCE = 2e-5  # of the error's norm over the result's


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


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    inputs: list[Any]


def cases(torch: Any) -> list[Case]:
    functional = torch.nn.functional
    x, other = (torch.randn(ROWS, COLUMNS, device="cuda") for _ in range(2))
    weight, bias = (torch.randn(COLUMNS, device="cuda") for _ in range(2))
    a, b = (torch.randn(COLUMNS, COLUMNS, device="cuda") for _ in range(2))
    return [
        Case("add", torch.add, [x, other]),
        Case("GELU", functional.gelu, [x]),
        Case("sum", torch.sum, [x + 1]),
        Case("scan", lambda v: torch.cumsum(v.view(-1), 0), [x]),
        Case(
            "layer norm",
            lambda v, w, c: functional.layer_norm(v, (COLUMNS,), w, c),
            [x, weight, bias],
        ),
        Case("softmax", lambda v: torch.softmax(v, 1), [x]),
        Case("transpose", lambda v: v.t().contiguous(), [x]),
        Case("float matmul", torch.matmul, [a, b]),
        Case("half matmul", torch.matmul, [a.half(), b.half()]),
    ]


def time_pytorch(torch: Any, case: Case) -> float:
    """Milliseconds for a call."""
    rounds: list[float] = []
    for _ in range(ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        case.function(*case.inputs)
        start.record()
        for _ in range(CALLS):
            case.function(*case.inputs)
        end.record()
        end.synchronize()
        rounds.append(start.elapsed_time(end))
    return statistics.median(rounds) / CALLS


def time_quoin(module: ctypes.CDLL, folder: Path, case: Case, output: Any) -> float:
    """Milliseconds for a call, or NaN if it failed. Fills the output."""
    inputs = [tensor.cpu() for tensor in case.inputs]
    rounds = (ctypes.c_double * ROUNDS)()
    job = Job(bytes(folder), case.name.encode(), rounds=ROUNDS, calls=CALLS, round_ms=rounds)
    for i, tensor in enumerate(inputs):
        job.inputs[i], job.input_bytes[i] = tensor.data_ptr(), tensor.nbytes
    job.output, job.output_bytes = output.data_ptr(), output.nbytes
    job.rows, job.columns = inputs[0].shape
    module.bench_run.restype = ctypes.c_bool
    if not module.bench_run(ctypes.byref(job)):
        return float("nan")
    return float(statistics.median(rounds)) / CALLS


def main(arguments: list[str]) -> int:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        print("Quoin against PyTorch: skipped: PyTorch is not installed")
        return 0
    if not torch.cuda.is_available():
        print("Quoin against PyTorch: skipped: PyTorch finds no NVIDIA GPU")
        return 0
    module = ctypes.CDLL(arguments[0])
    folder = Path(arguments[1]) if arguments[1:] else Path(__file__).parents[2] / "kernels"
    torch.backends.cuda.matmul.allow_tf32 = False

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'microseconds':14} {'Quoin':>9} {'PyTorch':>9} {'speed':>7} {'error':>9}")
    all_right = True
    for case in cases(torch):
        if arguments[2:] and case.name not in arguments[2:]:
            continue
        expected = case.function(*(tensor.double() for tensor in case.inputs))
        output = torch.empty(expected.shape, dtype=torch.float32)
        ours, theirs = time_quoin(module, folder, case, output), time_pytorch(torch, case)
        error = float((output.cuda() - expected).norm() / expected.norm())
        is_right = ours > 0 and error < TOLERANCE
        all_right &= is_right
        print(
            f"{case.name:14} {ours * 1e3:9.1f} {theirs * 1e3:9.1f} {theirs / ours:6.2f}x "
            f"{error:9.1e}{'' if is_right else '  WRONG'}",
            flush=True,
        )
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
