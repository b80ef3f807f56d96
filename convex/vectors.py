"""Loops over vectors, written so that the compiler vectorises them."""

from math import factorial, prod
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from regretlab.convex.arrays import Array, contiguous
from regretlab.convex.jit import FrozenMatrix, jit, kernel, summing, unchecked

_MAGNITUDE = 0x7FFFFFFFFFFFFFFF  # Every bit of a float but its sign.

_TAYLOR = tuple(1 / factorial(k) for k in range(13, -1, -1))  # exp's series, enough for |r| <= log(2) / 2.
_ROUNDER = 1.5 * 2.0**52  # Adding this rounds a float to a whole number, and leaves that in the low bits.
_LOG2_E = 1.4426950408889634
_LOG_2_HIGH, _LOG_2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10  # k times the first is exact.
_LEAST_EXPONENT = -708.0  # Below this, exp is subnormal.


@kernel
def copy(source: Array, out: Array) -> None:
    """Fill `out` from the start of `source`."""
    for i in range(len(out)):
        out[i] = source[i]


@kernel
def scaled(factor: float, v: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = factor * v[i]


@kernel
def combine(u: Array, factor: float, v: Array, out: Array) -> None:
    """out = u + factor * v."""
    for i in range(len(out)):
        out[i] = u[i] + factor * v[i]


@kernel
def add(factor: float, v: Array, out: Array) -> None:
    """out += factor * v. `combine` does not vectorise where its arrays overlap."""
    for i in range(len(out)):
        out[i] += factor * v[i]


@kernel
def soft_threshold(z: float, threshold: float) -> float:
    """z moved toward 0 by `threshold`, and no farther."""
    return z - min(max(z, -threshold), threshold)


@summing
def dot(u: Array, v: Array) -> float:
    total = 0.0
    for i in range(len(u)):
        total += u[i] * v[i]
    return total


@summing
def weighted_squares(weights: Array, u: Array) -> float:
    total = 0.0
    for i in range(len(u)):
        total += weights[i] * u[i] * u[i]
    return total


@summing
def lengths(u: Array) -> tuple[float, float]:
    """The l1 norm, and the squared l2 norm."""
    sizes = squares = 0.0
    for i in range(len(u)):
        sizes += abs(u[i])
        squares += u[i] * u[i]
    return sizes, squares


@summing
def distances(u: Array, v: Array) -> tuple[float, float]:
    """The `lengths` of u - v."""
    sizes = squares = 0.0
    for i in range(len(u)):
        sizes += abs(u[i] - v[i])
        squares += (u[i] - v[i]) * (u[i] - v[i])
    return sizes, squares


@summing
def moments(slope: Array, w: Array) -> tuple[float, float, float, float]:
    """slope.w, the size of its terms, and the `lengths` of w."""
    linear = size = sizes = squares = 0.0
    for i in range(len(w)):
        linear += slope[i] * w[i]
        size += abs(slope[i]) * abs(w[i])
        sizes += abs(w[i])
        squares += w[i] * w[i]
    return linear, size, sizes, squares


@kernel
def largest(values: Array) -> float:
    """The largest magnitude. Its bits order like the float, and unlike a float's, their maximum vectorises."""
    bits, top = values.view(np.int64), 0
    for i in range(len(bits)):
        top = max(top, bits[i] & _MAGNITUDE)
    return np.int64(top).view(np.float64)


@kernel
def least(values: Array) -> float:
    """The minimum, likewise. Flipping a negative float's other bits keeps the order."""
    bits, low = values.view(np.int64), _MAGNITUDE
    for i in range(len(bits)):
        low = min(low, bits[i] ^ ((bits[i] >> 63) & _MAGNITUDE))
    return np.int64(low ^ ((low >> 63) & _MAGNITUDE)).view(np.float64)


def _multiply_add(instruction: str) -> Any:
    """a * b + c, by this instruction of LLVM's."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        return builder.call(
            builder.module.declare_intrinsic(instruction, [double], ir.FunctionType(double, [double] * 3)), args
        )

    @intrinsic
    def multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
        return numba.float64(numba.float64, numba.float64, numba.float64), build

    return multiply_add


_fused = _multiply_add("llvm.fmuladd")  # In one instruction where the processor has it.
_rounded_once = _multiply_add("llvm.fma")  # On any processor.


@kernel
def accurate_product(rows: Array, w: Array, out: Array, errors: Array) -> None:
    """out = w @ rows, as if summed in twice the working precision (Ogita, Rump and Oishi).

    `errors` receives what was lost in rounding that.
    """
    out[:] = 0.0
    errors[:] = 0.0
    for k in range(len(w)):
        row, weight = rows[k], w[k]
        for i in range(len(out) if weight != 0 else 0):
            term, before = weight * row[i], out[i]
            after = before + term
            added = after - before
            errors[i] += _rounded_once(weight, row[i], -term) + ((before - (after - added)) + (term - added))
            out[i] = after
    for i in range(len(out)):
        total = out[i] + errors[i]
        errors[i] -= total - out[i]
        out[i] = total


def accurate_products(points: Array, rows: Array) -> Array:
    """points @ rows by `accurate_product`, for one point or a stack of them."""
    points = contiguous(points)
    stack = points.shape[:-1]
    products = unchecked(_products)(points.reshape(prod(stack), len(rows)), contiguous(rows))
    return products.reshape(*stack, rows.shape[1])


@jit
def _products(points: FrozenMatrix, rows: FrozenMatrix) -> Array:
    out, errors = np.empty((len(points), rows.shape[1])), np.empty(rows.shape[1])
    for t in range(len(points)):
        accurate_product(rows, points[t], out[t], errors)
    return out


@kernel
def exponentiate(exponents: Array, out: Array) -> None:
    """out = exp(exponents) for exponents <= 0, to two units in the last place. Subnormals become 0.

    It writes x = k log 2 + r, and multiplies exp(r)'s series by 2^k. With libm's exp, which does not vectorise,
    this would be most of an entropic step.
    """
    for i in range(len(out)):
        x = max(exponents[i], _LEAST_EXPONENT - 1)
        shifted = _fused(x, _LOG2_E, _ROUNDER)
        k = shifted - _ROUNDER
        r = _fused(k, -_LOG_2_LOW, _fused(k, -_LOG_2_HIGH, x))
        series = 0.0
        for coefficient in _TAYLOR:
            series = _fused(series, r, coefficient)
        power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
        out[i] = series * power if x > _LEAST_EXPONENT else 0.0
