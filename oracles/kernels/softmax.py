"""An exponential that the compiler can vectorise. With libm's, it is most of an entropic step."""

from math import factorial, floor
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from regretlab.convex.arrays import Array

_TAYLOR = tuple(1 / factorial(k) for k in range(13, -1, -1))


@intrinsic
def _from_bits(context: Any, bits: Any) -> Any:
    return numba.float64(numba.int64), lambda context, builder, signature, args: builder.bitcast(
        args[0], ir.DoubleType()
    )


# No reassociation here: it would merge the two halves of log 2.
@numba.njit(cache=True, fastmath={"contract"}, _nrt=False, no_cfunc_wrapper=True)
def exponentiate(exponents: Array, out: Array) -> None:
    """out = exp(exponents) for exponents <= 0, to within two units in the last place. Subnormals become 0."""
    for i in range(len(out)):
        x = max(exponents[i], -709.0)
        k = floor(x * 1.4426950408889634 + 0.5)
        r = x - k * 0.693147180369123816490 - k * 1.90821492927058770002e-10
        series = 0.0
        for coefficient in _TAYLOR:
            series = series * r + coefficient
        out[i] = series * _from_bits((k + 1023) << 52) if x > -708 else 0.0
