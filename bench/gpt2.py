"""Times examples/gpt2 on a model of GPT-2 small's size, in float, with random weights.

On an NVIDIA GPU the peer is PyTorch under a CUDA graph, eager or compiled, whichever is faster. On
the CPU it is NumPy's matrix-vector products alone, without the rest of the model. The sides take
turns, and each has its median time on the host's clock. Quoin's logits are compared with float64.
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chart
import pytorch

ROUNDS, STEPS, CPU_STEPS, PROMPT = 7, 64, 16, 512
CACHED = (16, 448, 960)  # tokens before decoding starts
Side = Callable[[], float]  # runs, and gives its seconds


class Quoin:
    def __init__(self, module: Path, device: str, config: dict[str, Any], weights: Any) -> None:
        self.module, self.config, self.weights = ctypes.CDLL(str(module)), config, weights
        self.module.bench_load.restype = ctypes.c_void_p
        with tempfile.TemporaryDirectory() as folder:
            gpt2_model.save(Path(folder), config, weights, misalignment=3)
            self.model = ctypes.c_void_p(self.module.bench_load(device.encode(), folder.encode()))
        self.tokens = np.arange(config["n_positions"] + 1, dtype="i4") * 47
        self.logits = np.empty(config["vocab_size"], "f4")

    def seconds(self, count: int, steps: int) -> float:
        """Of the decoding, or of the prompt if there is none."""
        times, sizes = (ctypes.c_double * 2)(), map(ctypes.c_size_t, (count, steps))
        self.module.bench_run(self.model, self.tokens.ctypes, *sizes, times, self.logits.ctypes)
        return float(times[steps > 0])

    def check(self, count: int, steps: int) -> None:
        self.seconds(count, steps)
        expected = gpt2_model.logits(self.config, self.weights, list(self.tokens[: count + steps]))
        if not np.abs(self.logits - expected[-1]).max() < 1e-3:
            raise RuntimeError("Quoin's logits are wrong")


class PyTorch:
    """As a careful user writes it: fused attention, a static cache, and only the last logits."""

    def __init__(self, torch: Any, config: dict[str, Any], weights: Any) -> None:
        self.torch, self.heads, self.depth = torch, config["n_head"], config["n_layer"]
        self.weights = {name: torch.from_numpy(x).cuda() for name, x in weights.items()}
        for name, x in self.weights.items():
            if x.ndim == 2 and name.startswith("h."):
                self.weights[name] = x.T.contiguous()

    def forward(self, tokens: Any, positions: Any, caches: list[Any], is_prompt: bool) -> Any:
        functional, w, n = self.torch.nn.functional, self.weights, len(tokens)

        def linear(x: Any, name: str) -> Any:
            return functional.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

        def norm(x: Any, name: str) -> Any:
            return functional.layer_norm(x, x.shape[1:], w[f"{name}.weight"], w[f"{name}.bias"])

        x = w["wte.weight"][tokens] + w["wpe.weight"][positions]
        seen = self.torch.arange(caches[0].shape[-2], device="cuda") <= positions[-1]
        for i, cache in enumerate(caches):
            qkv = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
            qkv = qkv.view(n, 3, self.heads, -1).permute(1, 2, 0, 3)
            cache.index_copy_(2, positions, qkv[1:])
            if is_prompt:
                y = functional.scaled_dot_product_attention(*qkv[:, None], is_causal=True)[0]
            else:  # for one query, this is faster than the fused call
                scores = qkv[0] @ cache[0].mT * qkv.shape[-1] ** -0.5
                y = scores.where(seen, -self.torch.inf).softmax(-1) @ cache[1]
            x = x + linear(y.transpose(0, 1).reshape(n, -1), f"h.{i}.attn.c_proj")
            h = linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc")
            x = x + linear(functional.gelu(h, approximate="tanh"), f"h.{i}.mlp.c_proj")
        return functional.linear(norm(x[-1:], "ln_f"), w["wte.weight"]).argmax(-1)

    def caches(self, length: int) -> list[Any]:
        shape = (2, self.heads, length, self.weights["wte.weight"].shape[1] // self.heads)
        return [self.torch.randn(shape, device="cuda") for _ in range(self.depth)]

    def check(self, prompt: Any, expected: int) -> None:
        tokens, caches = self.torch.from_numpy(prompt).cuda(), self.caches(len(prompt))
        positions = self.torch.arange(len(prompt), device="cuda")
        whole = self.forward(tokens, positions, caches, True)
        last = self.forward(tokens[-1:], positions[-1:], caches, False)
        if not int(whole) == int(last) == expected:
            raise RuntimeError("PyTorch's token differs from Quoin's")

    def side(self, count: int, steps: int, compiles: bool) -> Side:
        """The cache is no longer than the run needs."""
        torch, caches = self.torch, self.caches(count + steps)
        start = torch.tensor([count] if steps else range(count), device="cuda")
        tokens, positions = start * 47, start.clone()

        def step() -> None:
            tokens[-1:] = self.forward(tokens, positions, caches, not steps)
            positions.add_(int(steps > 0))

        torch.compiler.reset()
        replay = pytorch.captured(torch, torch.compile(step, dynamic=False) if compiles else step)

        def seconds() -> float:
            positions.copy_(start)
            torch.cuda.synchronize()
            begin = time.perf_counter()
            for _ in range(max(steps, 1)):
                replay()
            torch.cuda.synchronize()
            return time.perf_counter() - begin

        return seconds


def numpy_products(weights: Any) -> float:
    matrices = [x for name, x in weights.items() if x.ndim == 2 and name.startswith("h.")]
    matrices.append(weights["wte.weight"].T)
    vectors = {len(x): np.ones(len(x), "f4") for x in matrices}
    begin = time.perf_counter()
    for _ in range(CPU_STEPS):
        for matrix in matrices:
            vectors[len(matrix)] @ matrix
    return time.perf_counter() - begin


def compare(label: str, sides: list[Side], steps: int, pause: float) -> tuple[str, float]:
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(ROUNDS):
        for side, own in zip(sides, times):
            time.sleep(pause)
            side()
            own.append(side())
    ours, *peers = (1e6 * statistics.median(own) / max(steps, 1) for own in times)
    columns = "".join(f"{us:10.0f}" for us in (ours, *peers))
    print(f"{label:42}{columns:30}{min(peers) / ours:7.2f}x", flush=True)
    return label, min(peers) / ours


def on_gpu(torch: Any, options: argparse.Namespace, config: dict[str, Any], weights: Any) -> None:
    quoin, peer = Quoin(options.module, "cuda", config, weights), PyTorch(torch, config, weights)
    quoin.check(PROMPT, 2)
    quoin.check(PROMPT, 0)
    peer.check(quoin.tokens[:PROMPT], int(quoin.logits.argmax()))
    print(f"{'microseconds':42}{'Quoin':>10}{'eager':>10}{'compiled':>10}{'speed':>8}")
    runs = [(f"decoding tokens {count} to {count + STEPS}", count, STEPS) for count in CACHED]
    speeds = []
    for label, count, steps in [*runs, (f"a prompt of {PROMPT}", PROMPT, 0)]:
        sides: list[Side] = [functools.partial(quoin.seconds, count, steps)]
        sides += [peer.side(count, steps, compiles) for compiles in {False, not options.eager}]
        speeds.append(compare(label, sides, steps, 0.01))
    if options.pictures:
        title = f"GPT-2 small in float, against PyTorch on an {torch.cuda.get_device_name()}"
        chart.draw(options.pictures / "gpt2.svg", title, speeds)


def on_cpu(options: argparse.Namespace, config: dict[str, Any], weights: Any) -> None:
    quoin = Quoin(options.module, "cpu", config, weights)
    quoin.check(CACHED[0], 2)
    print(f"{'microseconds':42}{'Quoin':>10}{'NumPy':>10}{'speed':>18}")
    for count in CACHED[:2]:
        sides: list[Side] = [functools.partial(quoin.seconds, count, CPU_STEPS)]
        sides.append(functools.partial(numpy_products, weights))
        # OpenBLAS's threads spin for a while after its last call.
        compare(f"decoding on the CPU, from token {count}", sides, CPU_STEPS, 0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, help="the build of gpt2.c")
    parser.add_argument("--only", choices=("cuda", "cpu"))
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of the results")
    options = parser.parse_args()
    config = gpt2_model.configure(vocabulary=50257, context=1024, width=768, heads=12, depth=12)
    weights = gpt2_model.random_weights(config)
    if options.only != "cuda":
        on_cpu(options, config, weights)
    if options.only != "cpu" and (torch := pytorch.load("GPT-2 against PyTorch")):
        on_gpu(torch, options, config, weights)


if __name__ == "__main__":
    if not importlib.util.find_spec("numpy"):
        print("GPT-2: skipped: NumPy is not installed")
        sys.exit(0)
    import numpy as np

    import gpt2_model

    main()
