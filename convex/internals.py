"""Every use of an undocumented name in CVXPY, Numba, SciPy or ECOS, and of SciPy's unchecked LAPACK wrappers.

Read this file when one of them is upgraded.
"""

import ctypes
import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from math import inf
from pathlib import Path
from threading import Lock
from types import SimpleNamespace
from typing import Any, NamedTuple
from uuid import uuid4

import cvxpy as cp
import numba
import numpy as np
import scipy.sparse as sp
from cvxpy import settings
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap
from cvxpy.transforms.partial_optimize import PartialProblem
from cvxpy.utilities import debug_tools
from cvxpy.utilities.canonical import Canonical
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.dispatcher import Dispatcher
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.core.types import containers
from numba.extending import intrinsic
from scipy.linalg import blas, lapack

from regretlab.convex.arrays import Array

#: The base of CVXPY's expressions, constraints and problems, and the type of a function that Numba compiles.
CVXPY_OBJECT, COMPILED_FUNCTION = Canonical, Dispatcher

_COMPILING = Lock()  # CVXPY numbers its variables from one counter, and the settings below are global.


@contextmanager
def compiling() -> Iterator[None]:
    """Build or compile a problem in one thread at a time, and without advice from CVXPY that a user cannot follow.

    Above these counts it advises vectorising, and a power cone in place of second-order cones that are exact.
    """
    with _COMPILING:
        advised = debug_tools.MAX_NODES, settings.POWERCONE_APPROX_SOC_THRESHOLD
        try:
            debug_tools.MAX_NODES = settings.POWERCONE_APPROX_SOC_THRESHOLD = inf
            yield
        finally:
            debug_tools.MAX_NODES, settings.POWERCONE_APPROX_SOC_THRESHOLD = advised


def constraint_like(constraint: cp.Constraint, args: list[cp.Expression]) -> cp.Constraint:
    """The same kind of constraint on other arguments. CVXPY's own copy keeps the id, which is its last setting."""
    return type(constraint)(*args, *constraint.get_data()[:-1])


def nested_problem(node: cp.Expression) -> tuple[cp.Problem, list[cp.Variable]] | None:
    """The problem in a `partial_optimize`, and the variables that were replaced by its own. None for any other node."""
    return (node.args[0], node.opt_vars) if isinstance(node, PartialProblem) else None


def with_sign(expression: cp.Expression, sign: int) -> cp.Expression:
    """The expression, which the DCP rules take to have this sign unless it is 0."""
    return (nonneg_wrap if sign > 0 else nonpos_wrap)(expression) if sign else expression


def free_entries(variable: cp.Variable) -> Any:
    """An index of the entries that a variable's `diag` or `sparsity` lets differ from zero."""
    if variable.attributes["diag"]:
        return np.diag_indices(variable.shape[0])
    return ... if variable.sparse_idx is None else tuple(variable.sparse_idx)


def atom_settings(node: cp.Expression) -> list[Any]:
    """What an atom holds besides its arguments, such as an axis or an exponent."""
    return node.get_data() or []


def geo_mean_weights(node: Any) -> Array:
    """A geometric mean's exponents, with zeros for the entries that it leaves out."""
    weights = np.zeros(len(node._keep))
    weights[node._keep] = node.w
    return weights


def assign(parameter: cp.Parameter, value: Any) -> None:
    """Set a parameter's value without the checks, which cost as much as reading a whole expression."""
    parameter.save_value(value)


class ConeTensors(NamedTuple):
    """A DPP problem in SCS's form. Each tensor has a column for each parameter's entry, and a last one for 1.

    Attributes:
        A: The entries of [-A, b], by columns.
        c: The entries of [c, offset].
        P: The entries of P by columns, or None.
        dims: CVXPY's list of the cones.
        variables, parameters: Where each starts, by its id.
    """

    A: Any
    c: Any
    P: Any
    rows: int
    columns: int
    dims: Any
    variables: dict[int, int]
    parameters: dict[int, int]


def cone_tensors(problem: cp.Problem, quadratic: bool) -> ConeTensors:
    """Compile a problem that has a parameter. Without `quadratic`, squares become cones."""
    with compiling():
        data = problem.get_problem_data(cp.SCS, enforce_dpp=True, solver_opts={"use_quad_obj": quadratic})[0]
    program = data["param_prob"]
    return ConeTensors(
        A=program.A,
        c=program.q,
        P=program.P,
        rows=program.constr_size,
        columns=program.x.size,
        dims=data["dims"],
        variables=program.var_id_to_col,
        parameters=program.param_id_to_col,
    )


def with_values(pattern: sp.csc_matrix, values: Array) -> sp.csc_matrix:
    """The pattern with other values, without SciPy's checks, which cost as much as a small solve."""
    matrix = object.__new__(sp.csc_matrix)
    vars(matrix).update(vars(pattern), data=values)
    return matrix


# LAPACK reads by columns, so it takes the transpose of an upper factor U with no copy.


def cholesky_factor(Q: Array) -> Array | None:
    """The upper triangular U with U'U = Q, or None if the symmetric Q is not positive definite."""
    lower, failed = lapack.dpotrf(Q.T, lower=True)
    return None if failed else lower.T


def over_factor(rows: Array, U: Array) -> Array:
    """A vector, or each row, times the inverse of U."""
    return lapack.dtrtrs(U.T, rows.T, lower=True)[0].T


def over_factored(rows: Array, U: Array) -> Array:
    """A vector, or each row, times the inverse of U'U."""
    return lapack.dpotrs(U.T, rows.T, lower=True)[0].T


def inner_products(rows: Array, others: Array) -> Array:
    """rows @ others.T, contiguous. NumPy has a BLAS of its own, whose threads would fight those of the calls above."""
    return blas.dgemm(1.0, others.T, rows.T, trans_a=True).T


def gram_factor(rows: Array, ridge: float) -> Array | None:
    """`cholesky_factor` of I + rows @ rows.T, with its diagonal raised by the share `ridge`."""
    if not len(rows):  # BLAS would print a complaint.
        return np.zeros((0, 0))
    transposed = rows.flags.c_contiguous  # BLAS reads columns, and anything else would be copied.
    gram = blas.dsyrk(1.0, rows.T if transposed else rows, trans=transposed, lower=True)
    gram.flat[:: len(gram) + 1] = (gram.diagonal() + 1) * (1 + ridge)
    return cholesky_factor(gram.T)


def semidefinite_factor(H: Array) -> Array:
    """A matrix U with U'U = H, and as many rows as H's rank."""
    pivoted, order, rank, _ = lapack.dpstrf(H)
    return np.triu(pivoted[:rank])[:, np.argsort(order)]


@cache
def ecos_interrupted() -> Callable[[], int]:
    """ECOS's own test of whether Ctrl-C came during its last solve. A build that does not export it says no."""
    import _ecos

    return getattr(ctypes.CDLL(_ecos.__file__), "check_ctrlc", lambda: 0)


class _KeyedFiles:
    """One file for each compiled signature, named by a hash of it.

    Numba numbers its files in a shared index instead, so two processes can give two signatures one file.
    """

    def __init__(self, folder: str, stem: str, source_stamp: Any) -> None:
        self.folder, self.stem, self.stamp = Path(folder), stem, (numba.__version__, source_stamp)

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc"

    def load(self, key: Any) -> Any:
        # A file that is missing or cut short only costs a compile.
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._path(key).open("rb") as file:
            if pickle.load(file) == self.stamp and pickle.load(file) == key:
                return pickle.load(file)
        return None

    def save(self, key: Any, code: Any) -> None:
        draft = self.folder / f"{uuid4().hex}.tmp"
        try:
            draft.write_bytes(b"".join(map(dumps, (self.stamp, key, code))))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _KeyedFiles(self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk must not stop a game.
            super().save_overload(signature, compiled)


def numba_options(allocates: bool, for_python: bool = True) -> dict[str, Any]:
    """The options of every kernel. Counting references costs more than the arithmetic of one that allocates nothing."""
    return {"error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": not for_python, "_nrt": allocates}


class _Library(JITCodeLibrary):
    """A kernel's code. Numba would optimise each function alone, and then again with the whole."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Callee(_Library):
    """Code that is only ever linked into its callers, so that machine code of its own would never run."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _RawCallee(_Callee):
    """A callee that is optimised only as a part of its callers."""

    def _optimize_final_module(self) -> None:
        pass


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes so many objects that the collector's walks would add a tenth to a compile."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _pipeline(library: type) -> type:
    class Pipeline(Compiler):
        def compile_extra(self, function: Callable[..., Any]) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            with _collector_paused():
                return super().compile_extra(function)

    return Pipeline


#: Values of Numba's option `pipeline_class`.
WHOLE, CALLEE, RAW_CALLEE = map(_pipeline, (_Library, _Callee, _RawCallee))


class _TwoForms(CPUDispatcher):
    """Numba asks a function for its type to find what a caller should call."""

    callee: Any

    @property
    def _numba_type_(self) -> Any:
        return self.callee._numba_type_


def with_callee(compiled: Any, callee: Any) -> Any:
    """A compiled function for which other compiled functions get `callee`, which needs no wrapper for Python."""
    compiled.__class__, compiled.callee = _TwoForms, callee
    return compiled


def cached_on_disk(compiled: Any) -> Any:
    """A compiled function that later processes need not compile, if there is anywhere to write."""
    with suppress(RuntimeError):  # How Numba says that no folder is writable.
        compiled._cache = _KernelCache(getattr(compiled, "py_func", compiled))
    return compiled


def tuple_type(fields: list[Any], named: type | None) -> Any:
    """Numba's type for a tuple of these types, or for a named tuple of this class."""
    return containers.BaseTuple.from_types(fields, named)


def machine_address(compiled: Any, signature: Any) -> int:
    """Where a function's code for this signature is. The function keeps that code alive."""
    compiled.compile(signature)
    code = compiled.overloads[signature.args]
    if code.signature.return_type != signature.return_type:
        raise TypeError(f"{compiled.__name__} must return {signature.return_type}, not {code.signature.return_type}")
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name)


def caller_by_address(signature: Any) -> Any:
    """What a kernel calls as `caller(address, *arguments)` to run the code at a `machine_address`.

    Numba's own first-class functions are experimental, and take microseconds each to hand to a kernel.
    """

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, result = context.call_conv, signature.return_type
        callee = builder.inttoptr(values[0], convention.get_function_type(result, signature.args).as_pointer())
        arguments = cgutils.unpack_tuple(builder, values[1])
        status, value = convention.call_function(builder, callee, result, signature.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    @intrinsic
    def call(context: Any, address: Any, *arguments: Any) -> Any:
        return signature.return_type(numba.int64, containers.StarArgTuple.from_types(signature.args)), build

    return call
