"""GPT-2 with random weights: its files, and its logits by NumPy. For the test and the benchmark."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

Weights = dict[str, Any]


def configure(vocabulary: int, context: int, width: int, heads: int, depth: int) -> dict[str, Any]:
    sizes = {"vocab_size": vocabulary, "n_positions": context, "n_embd": width, "n_head": heads}
    return {"model_type": "gpt2", **sizes, "n_layer": depth}


def random_weights(config: dict[str, Any]) -> Weights:
    random, width = np.random.default_rng(2), config["n_embd"]
    shapes = {"wte": (config["vocab_size"], width), "wpe": (config["n_positions"], width)}
    weights = {f"{name}.weight": random.standard_normal(s, "f4") / 20 for name, s in shapes.items()}
    linear = {
        "attn.c_attn": (1, 3),
        "attn.c_proj": (1, 1),
        "mlp.c_fc": (1, 4),
        "mlp.c_proj": (4, 1),
    }
    norms = ["ln_f"]
    for i in range(config["n_layer"]):
        norms += [f"h.{i}.ln_1", f"h.{i}.ln_2"]
        for name, (inputs, outputs) in linear.items():
            matrix = random.standard_normal((inputs * width, outputs * width), "f4")
            weights[f"h.{i}.{name}.weight"] = matrix / (inputs * width) ** 0.5
            weights[f"h.{i}.{name}.bias"] = random.standard_normal(outputs * width, "f4") / 50
    for name in norms:
        weights[f"{name}.weight"] = 1 + random.standard_normal(width, "f4") / 10
        weights[f"{name}.bias"] = random.standard_normal(width, "f4") / 10
    return weights


def save(folder: Path, config: dict[str, Any], weights: Weights, misalignment: int = 0) -> None:
    """The published model's data begins 3 bytes past a multiple of 4."""
    header, end = {}, 0
    for name, array in weights.items():
        kind, offsets = f"F{8 * array.itemsize}", [end, end + array.nbytes]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
        end += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * ((misalignment - len(text)) % 8)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for array in weights.values():
            file.write(array.tobytes())
    (folder / "config.json").write_text(json.dumps(config))


def logits(config: dict[str, Any], weights: Weights, tokens: list[int]) -> Any:
    """For each position, in float64."""

    def linear(x: Any, name: str) -> Any:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x: Any, name: str) -> Any:
        normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    n = len(tokens)
    x = weights["wte.weight"][tokens].astype("f8") + weights["wpe.weight"][:n]
    for layer in (f"h.{i}" for i in range(config["n_layer"])):
        qkv = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = qkv.reshape(n, 3, config["n_head"], -1).transpose(1, 2, 0, 3)
        scores = np.where(np.tri(n), q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1]), -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        attended = shares / shares.sum(-1, keepdims=True) @ v
        x = x + linear(attended.swapaxes(0, 1).reshape(n, -1), f"{layer}.attn.c_proj")
        h = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        h = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        x = x + linear(h, f"{layer}.mlp.c_proj")
    head = "lm_head.weight" if "lm_head.weight" in weights else "wte.weight"
    return norm(x, "ln_f") @ weights[head].T
