"""How the time and memory of Quoin's own compiler grow when a large kernel grows tenfold.

Usage: scaling.py QUOIN [SHAPE...]

Each figure is that of a whole `quoin emit` process: its processor time and its peak memory.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"
TARGETS = ("cpu", "cuda", "metal")
HEAD = """kernel void k(global float *p, global const int *q, int n) {
local float s[256]; int i = get_global_id(0), l = get_local_id(0); float x = p[i];
"""


def repeated(line: str, count: int) -> Callable[[int], str]:
    """A kernel of numbered copies of a line, in which @ stands for the number."""

    def source(scale: int) -> str:
        lines = (line.replace("@", str(i)) for i in range(count * scale))
        return HEAD + "\n".join(lines) + "\np[i] = x; }"

    return source


def layer_norms(scale: int) -> str:
    """A shipped kernel's body, four times or forty."""
    head, _, body = (KERNELS / "layer_norm.cl").read_text().rstrip().rpartition(") {")
    return f"{head}) {{ {('{' + body) * 4 * scale} }}"


SHAPES = {
    "layer norm": layer_norms,
    "arithmetic": repeated("x = x * x + p[i + @];", 1000),
    "live values": lambda scale: (
        HEAD
        + "".join(f"float v{i} = p[i + {i}];\n" for i in range(500 * scale))
        + "barrier(CLK_GLOBAL_MEM_FENCE);"
        + "".join(f"x = x * x + v{i};\n" for i in range(500 * scale))
        + "p[i] = x; }"
    ),
    "branches": repeated("if (q[i] > @) x += p[q[@]]; else p[i + @] = x;", 300),
    "returns": repeated("if (q[i] == @) return; p[i + @] = x;", 300),
    "switch": lambda scale: (
        HEAD
        + "switch (q[i]) {"
        + "".join(f"case {i}: x += p[i + {i}]; break;\n" for i in range(300 * scale))
        + "} p[i] = x; }"
    ),
    "loops": repeated("for (int j = @; j < q[i]; j++) { x += p[j]; if (x > @) break; }", 200),
    "gotos": repeated("a@: x += p[@]; if (x > n) goto b@; if (x < q[i]) goto a@; b@: x++;", 200),
    "barriers": repeated("s[l] = x; barrier(1); x += s[(l + @) % 256]; barrier(1);", 200),
    "arrays": repeated("float a@[4] = {x, 1, 2, @}; x += a@[q[i] & 3];", 200),
    "math": repeated("x = sin(x) + pow(x, @.5f);", 30),
}


def measure(quoin: str, target: str, path: Path) -> tuple[float, float]:
    """Milliseconds and MiB."""
    words = [quoin, "emit", "--target", target, "-I", str(KERNELS), "-o", f"{path}.out", str(path)]
    _, status, usage = os.wait4(os.posix_spawn(quoin, words, os.environ), 0)
    if status:
        sys.exit(f"quoin emit --target {target} failed")
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return 1e3 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / unit


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(f"{'':20}{'ms':>8}{'tenfold':>9}{'MiB':>8}{'tenfold':>9}")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "small.cl"), Path(folder, "large.cl")]
        for name in sys.argv[2:] or SHAPES:
            for path, scale in zip(paths, (1, 10), strict=True):
                path.write_text(SHAPES[name](scale))
            for target in TARGETS:
                (ms, mib), (more_ms, more_mib) = (measure(sys.argv[1], target, p) for p in paths)
                print(f"{name:13}{target:7}{ms:8.0f}{more_ms:9.0f}{mib:8.0f}{more_mib:9.0f}")


if __name__ == "__main__":
    main()
