"""One compiled interpreter for every `Program`: a flat list of operations on numbered registers.

An instruction writes one register from some earlier ones. Each of its edges names an argument's register, and that of a
constant: the coefficient of a sum, or an exponent. The forward pass keeps each edge's partial derivative, so one rule
takes all the instructions backward for a gradient, or forward for the first two derivatives in a single input.

Everything is reached from the address of a row's record, which passes for a float wherever a loss's target y does:

    record    the addresses of the code, the memory and any notes on the row; the scale; the row's own numbers
    code      a header; each instruction's operation, register and last edge; each edge's two registers
    memory    the registers' values, first derivatives or adjoints, and second derivatives; each edge's partial

The memory is scratch space that threads share, which is safe because no kernel releases Python's lock.
"""

from enum import IntEnum
from math import copysign, exp, inf, log, log1p, sqrt
from typing import Any, NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import floats_at, inline, integers_at, kernel, subroutine

ZERO, ONE, FIRST_INPUT = range(3)  # Registers. After the inputs come the row's own numbers.
CODE, MEMORY, NOTES, SCALE, FIRST_NUMBER = range(5)  # Places in a record.
_HEADER = 5  # The counts of instructions, inputs, own numbers and registers; and the result's register.
_PROPORTIONAL = 2.0**-50  # The share by which two multiples of one number may seem not to be, through rounding.


class Operation(IntEnum):
    """With arguments x and their constants c."""

    SUM = 0  # The sum of c x.
    LARGEST = 1  # The x whose c x is largest. The first wins a tie.
    ABS = 2
    SQUARE = 3
    HUBER = 4  # With the threshold 1.
    LOGISTIC = 5
    EXP = 6
    POWER = 7  # x^c, for x of any sign.
    NORM = 8  # The c-norm of the x, for one c > 1.
    # These need x >= 0, or x >= -1 for the last.
    POSITIVE_POWER = 9
    ENTROPY = 10
    LOG = 11
    LOG1P = 12


class _Machine(NamedTuple):
    """A record's code and memory, as pointers."""

    instructions: int
    inputs: int
    registers: int
    result: int
    scale: float
    code: Any
    edges: Any
    values: Any
    firsts: Any
    seconds: Any
    partials: Any


@inline
def _loaded(address: float) -> _Machine:
    """The machine, with the row's numbers in their registers."""
    record = floats_at(address, 0)
    header, values = integers_at(record[CODE], 0), floats_at(record[MEMORY], 0)
    instructions, inputs, numbers, registers, result = header[0], header[1], header[2], header[3], header[4]
    for k in range(numbers):
        values[FIRST_INPUT + inputs + k] = record[FIRST_NUMBER + k]
    return _Machine(
        instructions,
        inputs,
        registers,
        result,
        record[SCALE],
        integers_at(record[CODE], _HEADER),
        integers_at(record[CODE], _HEADER + 3 * instructions),
        values,
        floats_at(record[MEMORY], registers),
        floats_at(record[MEMORY], 2 * registers),
        floats_at(record[MEMORY], 3 * registers),
    )


@inline
def _times(a: float, b: float) -> float:
    """A product in which zero beats infinity."""
    product = a * b
    return 0.0 if product != product and (a == 0 or b == 0) else product


@subroutine
def _transcendental(operation: int, x: float, c: float) -> tuple[float, float, float]:
    """The value and two derivatives of the operations that call the mathematical library."""
    if operation == Operation.LOGISTIC:
        tail = exp(-abs(x))
        share = 1 / (1 + tail)
        return log1p(tail) + max(x, 0.0), share * (tail if x < 0 else 1.0), tail * share * share
    if operation == Operation.EXP:
        return exp(x), exp(x), exp(x)
    if operation == Operation.ENTROPY:
        return _times(-x, log(x)), -1 - log(x), -1 / x
    if operation == Operation.LOG:
        return log(x), 1 / x, -1 / (x * x)
    if operation == Operation.LOG1P:
        return log1p(x), 1 / (1 + x), -1 / (1 + x) ** 2
    if x == 0:
        return x**c, c * x ** (c - 1), 0.0
    power = sqrt(x) if c == 0.5 else x**c
    return power, c * (power / x), c * (c - 1) * (power / x) / x


@inline
def _unary(operation: int, x: float, c: float) -> tuple[float, float, float]:
    """The value and two derivatives."""
    if operation == Operation.ABS:
        return abs(x), 1.0 if x > 0 else -1.0 if x < 0 else 0.0, 0.0
    if operation == Operation.SQUARE:
        return x * x, 2 * x, 2.0
    if operation == Operation.HUBER:
        inner = min(max(x, -1.0), 1.0)
        return inner * (2 * x - inner), 2 * inner, 2.0 if inner == x else 0.0
    return _transcendental(operation, x + 0.0, c)  # The sum makes -0 positive.


@subroutine
def _norm(edges: Any, values: Any, partials: Any, start: int, stop: int) -> float:
    """The p-norm of these edges' arguments, scaled as in `p_norm`. Writes the partials, which are 0 at the origin."""
    p, unit = values[edges[2 * start + 1]], 0.0
    for edge in range(start, stop):
        size = abs(values[edges[2 * edge]])
        unit = size if size > unit or size != size else unit
        partials[edge] = 0.0
    if not 0 < unit < inf:
        return unit
    total = 0.0
    for edge in range(start, stop):
        x = values[edges[2 * edge]] / unit
        partials[edge] = x if p == 2 else copysign(abs(x) ** (p - 1), x)
        total += x * partials[edge]
    length = sqrt(total) if p == 2 else total ** (1 / p)
    for edge in range(start, stop):
        partials[edge] *= length / total
    return unit * length


@inline
def _norm_derivatives(machine: _Machine, start: int, stop: int, norm: float) -> tuple[float, float]:
    """Carry two derivatives through `_norm`. With partials g, its Hessian is (p - 1) (diag(g / x) - g g' / norm)."""
    p = machine.values[machine.edges[2 * start + 1]]
    first = second = diagonal = 0.0
    for edge in range(start, stop):
        argument, partial = machine.edges[2 * edge], machine.partials[edge]
        x = machine.values[argument]
        first += _times(partial, machine.firsts[argument])
        second += partial * machine.seconds[argument]
        diagonal += (partial / x if x else 1 / norm if p == 2 else 0.0) * machine.firsts[argument] ** 2
    return first, second + (p - 1) * (diagonal - first * first / norm)


@inline
def _forward(machine: _Machine, derivatives: bool) -> int:
    """Run the instructions. Returns 0, or else the register of an argument that is below its domain.

    With `derivatives` it carries the first two along, and otherwise it keeps the partials.
    """
    code, edges, values = machine.code, machine.edges, machine.values
    firsts, seconds, partials = machine.firsts, machine.seconds, machine.partials
    start = 0
    for k in range(machine.instructions):
        operation, register, stop = code[3 * k], code[3 * k + 1], code[3 * k + 2]
        value = first = second = 0.0
        if operation == Operation.SUM:
            for edge in range(start, stop):
                argument, c = edges[2 * edge], values[edges[2 * edge + 1]]
                if c != 0:
                    value += c * values[argument]
                    if derivatives:
                        first += c * firsts[argument]
                        second += c * seconds[argument]
                if not derivatives:
                    partials[edge] = c
        elif operation == Operation.LARGEST:
            winner, c = start, values[edges[2 * start + 1]]
            for edge in range(start, stop):
                x = values[edges[2 * edge]]
                if c * x > c * values[edges[2 * winner]] or x != x:
                    winner = edge
                if not derivatives:
                    partials[edge] = 0.0
            argument = edges[2 * winner]
            value, first, second, partials[winner] = values[argument], firsts[argument], seconds[argument], 1.0
        elif operation == Operation.NORM:
            value = _norm(edges, values, partials, start, stop)
            if derivatives and value > 0:
                first, second = _norm_derivatives(machine, start, stop, value)
        else:
            argument = edges[2 * start]
            x = values[argument]
            if operation >= Operation.POSITIVE_POWER and x < (-1.0 if operation == Operation.LOG1P else 0.0):
                return argument
            value, slope, bend = _unary(operation, x, values[edges[2 * start + 1]])
            partials[start] = slope
            if derivatives:
                first = _times(slope, firsts[argument])
                second = slope * seconds[argument] + bend * firsts[argument] ** 2
        values[register] = value
        if derivatives:
            firsts[register], seconds[register] = first, second
        start = stop
    return 0


@inline
def _backward(machine: _Machine, result: int, seed: float) -> None:
    """Leave the derivative of `seed` times a result in each register's adjoint."""
    code, edges, adjoints = machine.code, machine.edges, machine.firsts
    for register in range(machine.registers):
        adjoints[register] = 0.0
    adjoints[result] = seed
    for k in range(machine.instructions - 1, -1, -1):
        adjoint = adjoints[code[3 * k + 1]]
        if adjoint != 0:
            for edge in range(code[3 * k - 1] if k else 0, code[3 * k + 2]):
                adjoints[edges[2 * edge]] += _times(adjoint, machine.partials[edge])


@inline
def _scaled_result(machine: _Machine) -> float:
    value = _times(machine.scale, machine.values[machine.result])
    return value if value > -inf else inf  # NaN and overflow count as outside the domain.


@kernel
def value_and_gradient(unused: Array, address: float, w: Array, gradient: Array) -> float:
    """A row's value at w. Writes a subgradient unless `gradient` is empty. If there is none, neither is finite."""
    machine = _loaded(address)
    for i in range(len(w)):
        machine.values[FIRST_INPUT + i] = w[i]
    if _forward(machine, False):
        gradient[:] = inf
        return inf
    value = _scaled_result(machine)
    if len(gradient):
        _backward(machine, machine.result, machine.scale)
        for i in range(len(gradient)):
            gradient[i] = machine.firsts[FIRST_INPUT + i]
            value = value if abs(gradient[i]) < inf else inf
    return value


@kernel
def value_and_derivatives(unused: float, address: float, z: float) -> tuple[float, float, float]:
    """The value and two derivatives of a function of one number. At a kink the slope is one of its subgradients.

    Outside the domain the slope is infinite, and falls toward the domain. Where the second derivative is not
    finite, it is given as 0.
    """
    machine = _loaded(address)
    machine.values[FIRST_INPUT], machine.firsts[FIRST_INPUT] = z, 1.0
    outside = _forward(machine, True)
    if outside:
        return inf, -inf * machine.firsts[outside], 0.0
    slope, bend = _times(machine.scale, machine.firsts[machine.result]), machine.scale * machine.seconds[machine.result]
    return _scaled_result(machine), slope, bend if 0 < bend < inf else 0.0


@kernel
def factorise(addresses: Array, results: Array, X: Array, lines: Array) -> bool:
    """Write each of k affine results as c x.w + b, with one x for each of n rows. Returns whether that can be done.

    Args:
        results: (k,): their registers.
        X: (n, d), zeros. A row gets the gradient of its first result that has one.
        lines: (n, 2 k or more), zeros. A row gets c and b of each result in turn.
    """
    for row in range(len(addresses)):
        machine, x, pivot = _loaded(addresses[row]), X[row], 0
        for i in range(len(x)):
            machine.values[FIRST_INPUT + i] = 0.0
        _forward(machine, False)
        for k in range(len(results)):
            _backward(machine, results[k], 1.0)
            if x[pivot] == 0:
                for i in range(len(x)):
                    x[i] = machine.firsts[FIRST_INPUT + i]
                    pivot = i if abs(x[i]) > abs(x[pivot]) else pivot
            c = machine.firsts[FIRST_INPUT + pivot] / x[pivot] if x[pivot] else 0.0
            for i in range(len(x)):
                if not abs(machine.firsts[FIRST_INPUT + i] - c * x[i]) <= _PROPORTIONAL * abs(c * x[i]):
                    return False
            lines[row, 2 * k], lines[row, 2 * k + 1] = c, machine.values[results[k]]
    return True
