#!/usr/bin/env python3
"""Prints src/compiler/builtins/polynomials.cl. Needs mpmath.

Each polynomial is a weighted least-squares fit at Chebyshev nodes, which is close to minimax, of
the lowest degree that meets its tolerance. Coefficients are rounded one at a time, and the rest
fitted again, so that later ones make up for the rounding of earlier ones.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp

Real = Any
Function = Callable[[Real], Real]
NODES = 96
PRECISION = {"float": 24, "double": 53}


@dataclass
class Fit:
    """A function to approximate, until error * weight is under tolerance * 2^-precision."""

    name: str
    meaning: str
    low: Real
    high: Real
    function: Function
    weight: Function
    tolerance: float = 0.25
    types: tuple[str, ...] = ("float", "double")


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def solve(fit: Fit, bits: int) -> list[Real]:
    middle, radius = (fit.low + fit.high) / 2, (fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    values = [fit.function(x) for x in nodes]
    weights = [abs(fit.weight(x)) for x in nodes]
    squares = [w * w for w in weights]
    powers = [[x**k for x in nodes] for k in range(64)]
    moments = [mp.fdot(squares, row) for row in powers]
    products = [s * v for s, v in zip(squares, values)]
    targets = [mp.fdot(products, row) for row in powers]

    def complete(known: list[Real], count: int) -> list[Real]:
        free = range(len(known), count)
        matrix = mp.matrix([[moments[i + j] for j in free] for i in free])
        right = [targets[i] - mp.fdot(known, moments[i : i + len(known)]) for i in free]
        return known + list(mp.lu_solve(matrix, right))

    def is_close(coefficients: list[Real]) -> bool:
        return all(
            abs(mp.polyval(coefficients[::-1], x) - v) * w * 2**bits < fit.tolerance
            for x, v, w in zip(nodes, values, weights)
        )

    count = 2
    while not is_close(complete([], count)):
        count += 1
    known: list[Real] = []
    while len(known) < count:
        known.append(rounded(complete(known, count)[len(known)], bits))
    return known


def literal(value: Real, type_name: str) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'f' if type_name == 'float' else ''}"


def show(fit: Fit, type_name: str) -> str:
    numbers = [literal(c, type_name) for c in solve(fit, PRECISION[type_name])][::-1]
    lines = [f"__for(T: {type_name})", f"T __{fit.name}_polynomial(T x) {{"]
    lines.append(f"    T p = {numbers[0]};")
    lines += [f"    p = mad(p, x, {number});" for number in numbers[1:-1]]
    lines += [f"    return mad(p, x, {numbers[-1]});", "}"]
    return "\n".join(lines)


def of_root(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def odd(name: str, function: Function, high: Real, tolerance: float) -> Fit:
    return Fit(
        name,
        f"{name}(s) = s + s^3 p(s^2)",
        mp.mpf(0),
        high**2,
        of_root(lambda s: (function(s) - s) / s**3),
        of_root(lambda s: s**3 / function(s)),
        tolerance,
    )


def scaled_erfc(t: Real) -> Real:
    a = 3 * (1 + t) / (1 - t)
    return mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a)


def stirling(s: Real) -> Real:
    a = 1 / s
    return a * (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)


def fits() -> list[Fit]:
    zero, one, root2 = mp.mpf(0), mp.mpf(1), mp.sqrt(2)
    quarter = mp.pi / 4 + 0.02  # the quadrant is chosen with a rounded product
    ratio = (root2 - 1) / (root2 + 1)
    erf = [
        Fit(
            "erf_tail",
            f"erfc(a) = exp(a p(a - 2)), for a from 1 to {end}",
            -one,
            mp.mpf(end - 2),
            lambda t: mp.log(mp.erfc(t + 2)) / (t + 2),
            lambda t: (t + 2) * mp.erfc(t + 2),
            1,
            (type_name,),
        )
        for type_name, end in (("float", 4), ("double", 6))
    ]
    return [
        Fit(
            "exp",
            "exp(r) = 1 + r + r^2 p(r)",
            mp.mpf(-0.347),
            mp.mpf(0.347),
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.expm1(r),
            0.5,
        ),
        Fit(
            "log",
            "log(1 + f) = f + f^2 p(f)",
            1 / root2 - 1,
            root2 - 1,
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / mp.log1p(f),
            0.3,
            ("float",),
        ),
        Fit(
            "atanh",
            "2 atanh(s) = 2 s + 2/3 s^3 + s^5 p(s^2)",
            zero,
            ratio**2,
            of_root(lambda s: (2 * mp.atanh(s) - 2 * s - 2 * s**3 / 3) / s**5),
            lambda z: z**2 / 2,
            0.002,
        ),
        odd("sin", mp.sin, quarter, 0.25),
        Fit(
            "cos",
            "cos(s) = 1 + s^2 p(s^2)",
            zero,
            quarter**2,
            of_root(lambda s: (mp.cos(s) - 1) / s**2),
            of_root(lambda s: s**2 / mp.cos(s)),
        ),
        odd("asin", mp.asin, one / 2, 0.25),
        odd("atan", mp.atan, one, 0.5),
        odd("sinh", mp.sinh, one, 0.5),
        Fit(
            "erf",
            "erf(s) = s + s p(s^2)",
            zero,
            one,
            of_root(lambda s: mp.erf(s) / s - 1),
            of_root(lambda s: s / mp.erf(s)),
            1,
        ),
        *erf,
        Fit(
            "erfc",
            "erfc(a) = exp(-a^2) p((a - 3) / (a + 3)) / (1 + 2 a)",
            -one,
            mp.mpf(0.81),
            scaled_erfc,
            lambda t: 1 / scaled_erfc(t),
            1,
        ),
        Fit(
            "gamma",
            "1 / gamma(1 + r) = 1 + r p(r)",
            -one / 2,
            one / 2,
            lambda r: (mp.rgamma(1 + r) - 1) / r,
            lambda r: one,
            0.5,
        ),
        Fit(
            "stirling",
            "log(gamma(a)) = (a - 1/2) log(a) - a + log(2 pi) / 2 + p(1 / a^2) / a",
            zero,
            one / 64,
            of_root(stirling),
            mp.sqrt,
        ),
    ]


def main() -> None:
    mp.mp.dps = 100
    print("/* polynomials.cl: the output of scripts/fit-polynomials.py. */")
    for fit in fits():
        text = f"/* {fit.meaning}. x is in [{float(fit.low):.4g}, {float(fit.high):.4g}]. */"
        print("\n" + textwrap.fill(text, 100, subsequent_indent=" * "))
        print("\n\n".join(show(fit, type_name) for type_name in fit.types))


if __name__ == "__main__":
    main()
