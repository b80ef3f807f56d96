"""How kernels are compiled, and how one kernel calls another that it has never seen.

Numba optimises a kernel again inside each caller, and which copy runs depends on what was loaded first.
With fast-math the copies would round differently. So only single loops that add things up may reorder.
"""

import sys
from collections.abc import Callable
from functools import cache
from multiprocessing import parent_process
from types import UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, register_jitable
from tqdm import tqdm

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.internals import (
    CALLEE,
    RAW_CALLEE,
    WHOLE,
    cached_on_disk,
    caller_by_address,
    machine_address,
    numba_options,
    tuple_type,
    with_callee,
)
from regretlab.convex.parts import is_ours

F = TypeVar("F", bound=Callable[..., object])

# Contiguous arrays of floats, as a `prototype` declares them. A frozen one is read-only.
Vector: TypeAlias = Annotated[Array, numba.float64[::1]]
Matrix: TypeAlias = Annotated[Array, numba.float64[:, ::1]]
FrozenVector: TypeAlias = Annotated[Array, numba.float64[::1].copy(readonly=True)]
FrozenMatrix: TypeAlias = Annotated[Array, numba.float64[:, ::1].copy(readonly=True)]
Indices: TypeAlias = Annotated[Array, numba.int64[::1]]
Counter: TypeAlias = Annotated[Array, numba.int64[::1]]  # One whole number, which a kernel can change.

#: Where a compiled kernel is in this process. It means nothing in another, so it must never be pickled.
Address: TypeAlias = int

_SCALARS = {float: numba.float64, int: numba.int64, bool: numba.boolean, type(None): numba.none}


class _Notice(event.Listener):
    """Tells a terminal, once, why it waits. Numba sends this event only if the code is not in its cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        if self.given or not is_ours(compiling.data["dispatcher"].py_func):
            return
        self.given = True
        # A sweep's workers would each say it.
        if parent_process() is None and sys.stderr is not None and sys.stderr.isatty():
            tqdm.write("regretlab: compiling kernels for this machine; later runs will reuse them", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def _compiled(function: F, *, allocates: bool, **options: Any) -> F:
    if not is_ours(function):  # Numba would not notice that one of its globals has another value in the next run.
        return cast(F, numba.njit(**options, **numba_options(allocates))(function))
    compiled = numba.njit(pipeline_class=WHOLE, **options, **numba_options(allocates))(function)
    if not hasattr(compiled, "py_func"):  # NUMBA_DISABLE_JIT is set.
        return function
    return cast(F, with_callee(cached_on_disk(compiled), subroutine(function, allocates=allocates, **options)))


def jit(function: F) -> F:
    """Compile a function that allocates arrays."""
    return _compiled(function, allocates=True)


def kernel(function: F) -> F:
    """Compile a function that allocates nothing."""
    return _compiled(function, allocates=False)


def subroutine(function: F, *, allocates: bool = False, **options: Any) -> F:
    """Compile a function that only kernels call. To take named tuples from Python too would double its compile time."""
    # A loop of sums is optimised once, alone, so that it adds in the same order in every caller.
    options["pipeline_class"] = CALLEE if "fastmath" in options else RAW_CALLEE
    return cast(F, numba.njit(**options, **numba_options(allocates, for_python=False))(function))


def allocating_subroutine(function: F) -> F:
    """A `subroutine` that allocates arrays."""
    return subroutine(function, allocates=True)


def spliced(function: F) -> F:
    """Name a step of one compiled function, to be compiled as if it were written there.

    Numba optimises each callee again inside its caller, so a separate function around large ones costs seconds.
    """
    return subroutine(function, inline="always")


def inline(function: F) -> F:
    """A `subroutine` that is copied into each caller, since to pass its named tuples would cost more than its work."""
    return subroutine(function, forceinline=True)


def shared(function: F) -> F:
    """Leave a function as it is for Python, and compile it into any kernel that calls it."""
    return register_jitable(forceinline=True, **numba_options(allocates=False, for_python=False))(function)


def summing(function: F) -> F:
    """Compile one loop of sums, which may be added in any order so that it vectorises."""
    return _compiled(function, allocates=False, fastmath={"reassoc", "contract"})


def prototype(declaration: F) -> F:
    """Declare, by its annotations, a kind of kernel that is called by its address.

    The first argument is the address, from `address_of`, and the kernel there takes the others. So a caller is
    compiled once for every part, and a new part is compiled alone.
    """
    _, *arguments = _argument_types(declaration)
    signature = _numba_type(get_type_hints(declaration)["return"])(*arguments)
    caller = caller_by_address(signature)
    caller.declared = signature
    return caller


@cache
def address_of(function: Callable[..., Any], kind: Any) -> Address:
    """Compile a kernel to fit a `prototype`, and say where it is."""
    if not hasattr(function, "py_func"):
        raise InputError(f"{function.__name__} must be compiled: put @kernel above it")
    return machine_address(function, kind.declared)


@cache
def unchecked(function: F, kind: Any = None, absent: tuple[str, ...] = ()) -> F:
    """A kernel for Python to call, compiled for its annotations or to fit a `prototype`.

    Numba's test of the arguments' types takes microseconds on named tuples, and this skips it. Numbers are converted,
    but every array must be as declared: see `contiguous`. The optional arguments that will be None are `absent`.
    """
    compiled: Any = function
    return compiled.compile(_argument_types(compiled.py_func, absent) if kind is None else kind.declared)


def _pointers(kind: Any) -> Any:
    """What a kernel calls as `at(address, k)` for a pointer to the k-th number there. It is indexed with no checks.

    The address is a float, which holds any below 2^53 exactly.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.fptosi(args[0], context.get_value_type(numba.int64))
        return builder.gep(builder.inttoptr(address, context.get_value_type(signature.return_type)), [args[1]])

    @intrinsic
    def at(context: Any, address: Any, offset: Any) -> Any:
        return numba.types.CPointer(kind)(numba.float64, numba.int64), build

    return at


floats_at, integers_at = _pointers(numba.float64), _pointers(numba.int64)


def array_of(dtype: Any) -> Any:
    """The annotation for a contiguous array of this NumPy type, with one axis."""
    return Annotated[Array, numba.from_dtype(np.dtype(dtype))[::1]]


def _argument_types(function: Callable[..., Any], absent: tuple[str, ...] = ()) -> tuple[Any, ...]:
    hints = get_type_hints(function, include_extras=True)
    return tuple(numba.none if name in absent else _numba_type(hints[name]) for name in hints if name != "return")


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if get_origin(hint) is Annotated:
        return get_args(hint)[1]
    if get_origin(hint) is UnionType:  # Something or None.
        return _numba_type(get_args(hint)[0])
    if get_origin(hint) is tuple:
        return tuple_type(list(map(_numba_type, get_args(hint))), None)
    return tuple_type(list(map(_numba_type, get_type_hints(hint, include_extras=True).values())), hint)
