"""What the benchmarks against PyTorch share."""

import importlib
from collections.abc import Callable
from typing import Any


def load(title: str) -> Any:
    """The torch module, with TF32 off. None, having said why, if there is none or no GPU."""
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        print(f"{title}: skipped: PyTorch is not installed")
        return None
    if not torch.cuda.is_available():
        print(f"{title}: skipped: PyTorch finds no NVIDIA GPU")
        return None
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    return torch


def device_ms(torch: Any, run: Callable[[], object], calls: int = 1) -> float:
    """The time of so many runs. An untimed one goes first, to keep the GPU busy at the start."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    run()
    start.record()
    for _ in range(calls):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def captured(torch: Any, run: Callable[[], object]) -> Callable[[], object]:
    """The same work as a CUDA graph, which has none of Python's overhead."""
    for _ in range(3):
        run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        run()

    def replay(_owner: object = run) -> None:
        """A graph has only the addresses of the tensors that `run` keeps alive."""
        graph.replay()

    return replay
