"""Matrix products, attention, reductions, scans, sorts and random numbers, on every device.

Each takes Quoin's arrays or any other library's, with any strides. It returns a new array, or fills
`out` and returns that. It runs where its arrays are, and gives the same bits each time.
"""

from ._ops import (
    attention,
    convert,
    layer_norm,
    matmul,
    random,
    reduce,
    scan,
    select,
    softmax,
    sort,
)

__all__ = [
    "attention",
    "convert",
    "layer_norm",
    "matmul",
    "random",
    "reduce",
    "scan",
    "select",
    "softmax",
    "sort",
]
