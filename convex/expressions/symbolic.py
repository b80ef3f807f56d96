"""A symbolic row: a stand-in for one row of a column, on which a user's function is called once for all the rows.

To NumPy it is data: each operation is carried out on every row, by NumPy's own rules. To CVXPY it is a parameter. Any
use as a plain value, such as `if y:`, `float(y)` or `w[i]`, is refused, and the refusal is remembered even if the
function catches it.
"""

import operator
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from math import prod
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array

#: All the rows of a symbol may take this many cells, or a few times the data's.
MOST_CELLS = 2**24
_GROWTH = 4

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_LOGIC = ("lt", "le", "gt", "ge", "eq", "ne", "and", "or", "invert")
_METHODS = (
    *("sum", "mean", "max", "min", "std", "var", "prod", "cumsum", "dot", "clip", "trace", "diagonal", "conj"),
    *("reshape", "ravel", "flatten", "transpose", "squeeze", "astype", "copy"),
)
_PLAIN_USES = (
    *("__bool__", "__float__", "__int__", "__index__", "__complex__", "__round__", "__hash__", "__contains__"),
    *("__str__", "__repr__", "__format__", "__array__", "__setitem__", "__reduce_ex__", "__copy__", "__deepcopy__"),
    *("is_psd", "is_nsd", "is_symmetric", "is_hermitian", "is_skew_symmetric", "is_pos"),
)

_set_class = vars(object)["__class__"].__set__  # A symbol hides that attribute.


class PlainUseError(TypeError):
    """A symbolic row was used in a way that only a real one can be."""


class Column(cp.Parameter):
    """A parameter that takes each of its `cells` in turn. They have one more axis than it has, which comes first."""

    def __init__(self, cells: Array) -> None:
        self.cells = cells
        super().__init__(cells.shape[1:])

    def is_nonneg(self) -> bool:
        return self._range[0] >= 0

    def is_nonpos(self) -> bool:
        return self._range[1] <= 0

    @cached_property
    def _range(self) -> tuple[float, float]:
        return float(self.cells.min()), float(self.cells.max())


class Symbols:
    """The symbols of one call. Once it is over they are plain `Column`s."""

    def __init__(self, columns: dict[str, Array]) -> None:
        self.made: list[Column] = []
        self.refused = False
        self.rounds = len(next(iter(columns.values())))
        self.most_cells = max(MOST_CELLS, _GROWTH * sum(column.size for column in columns.values()))
        self.row = {name: self.symbol(column) for name, column in columns.items()}

    def call(self, function: Callable[..., Any], w: cp.Variable) -> Any:
        """What the function returns for the symbolic row."""
        try:
            given = function(w, **self.row)
        finally:
            for symbol in self.made:
                _set_class(symbol, Column)
        if self.refused:
            self.refuse()
        return given

    def refuse(self) -> NoReturn:
        self.refused = True
        raise PlainUseError("a symbolic row has no single value")

    def symbol(self, cells: Array) -> "Symbol":
        if cells.dtype.kind not in "biuf" or not cells.size:
            self.refuse()
        symbol: Any = Column(cells)
        symbol.symbols = self
        _set_class(symbol, Symbol)
        self.made.append(symbol)
        return symbol

    def computed(self, function: Callable[..., Any], args: Any, options: Any = None, entrywise: bool = False) -> Any:
        """The function of each row. An error or a warning on any row is left for a call on that row to raise."""
        try:
            with np.errstate(all="raise", under="ignore"):
                if entrywise and not options and all(map(_is_data, args)):
                    return self._entrywise(function, args)
                return self._row_by_row(function, args, options or {})
        except Exception:
            self.refuse()

    def _entrywise(self, function: Callable[..., Any], args: Any) -> "Symbol":
        shape = np.broadcast_shapes(*(getattr(arg, "shape", ()) for arg in args))
        self._require_room(shape)
        operands = (aligned(arg.cells, len(shape)) if isinstance(arg, Symbol) else arg for arg in args)
        return self.symbol(function(*operands))

    def _row_by_row(self, function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
        def result(row: int) -> Any:
            return function(*self._at(args, row), **{name: self._at(value, row) for name, value in options.items()})

        if "out" in options:
            self.refuse()
        first = result(0)
        if function in (np.shape, np.ndim, np.size):
            return first
        if not (type(first) is np.ndarray or isinstance(first, np.generic)):
            self.refuse()
        self._require_room(first.shape)
        # An array that is given as `out` by its position would be the answer for every row.
        if any(first is arg for arg in args):
            self.refuse()
        return self.symbol(np.array([first, *map(result, range(1, self.rounds))]))

    def _at(self, given: Any, row: int) -> Any:
        """An argument, with that row in place of each symbol."""
        if type(given) is Symbol:
            return given.cells[row]
        if type(given) in (list, tuple):
            return type(given)([self._at(item, row) for item in given])
        return self.refuse() if isinstance(given, cp.Expression) else given

    def _require_room(self, shape: tuple[int, ...]) -> None:
        if self.rounds * prod(shape) > self.most_cells:
            self.refuse()


def _is_data(operand: Any) -> bool:
    return type(operand) in (Symbol, np.ndarray, float, int, bool) or isinstance(operand, np.number | np.bool_)


def aligned(cells: Array, axes: int) -> Array:
    """Rows that each have this many axes, so that they broadcast as one row would."""
    return cells.reshape(len(cells), *[1] * (axes + 1 - cells.ndim), *cells.shape[1:])


class Symbol(Column):
    """A `Column` while the function runs. Its operators, methods and refusals are added below."""

    symbols: Symbols

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        if method == "at":
            self.symbols.refuse()
        if ufunc is np.matmul and not options:
            return _product(self.symbols, *args)
        entrywise = method == "__call__" and ufunc.signature is None
        return self.symbols.computed(getattr(ufunc, method), args, options, entrywise)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return self.symbols.computed(function, args, options)

    def __getitem__(self, key: Any) -> Any:
        keys = key if type(key) is tuple else (key,)
        if self.shape and all(type(part) in (int, slice, type(None)) for part in keys):
            return self.symbols.symbol(self.cells[:, *keys])
        return self.symbols.computed(operator.getitem, (self, key))

    def __len__(self) -> int:
        return self.shape[0] if self.shape else self.symbols.refuse()

    def __iter__(self) -> Iterator[Any]:
        return (self[place] for place in range(len(self)))

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(np.ndarray, name) or hasattr(np.float64, name):
            self.symbols.refuse()
        raise AttributeError(name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this. Only CVXPY may, since a function could branch on the answer."""
        frame: Any = sys._getframe(1)
        while frame.f_globals.get("__name__") == "abc":
            frame = frame.f_back
        asker = frame.f_globals.get("__name__", "")
        return Symbol if asker == __name__ or asker.startswith("cvxpy.") else self.symbols.refuse()

    @property
    def T(self) -> "Symbol":
        return self.symbols.symbol(self.cells.transpose(0, *range(self.ndim, 0, -1)))

    @property
    def value(self) -> NoReturn:
        self.symbols.refuse()

    def is_nonneg(self) -> bool:
        return self._of_every_row(self.cells >= 0)

    def is_nonpos(self) -> bool:
        return self._of_every_row(self.cells <= 0)

    def _of_every_row(self, holds: Array) -> bool:
        """A function may branch on a sign or a curvature, so these are known only if all the rows agree."""
        answers: Any = holds.reshape(len(holds), -1).all(axis=1)
        return bool(answers[0]) if answers.all() or not answers.any() else self.symbols.refuse()


def _product(symbols: Symbols, left: Any, right: Any) -> Any:
    """left @ right. That of a vector with a fixed array, or with another vector, needs no loop."""
    ranks = [operand.ndim if type(operand) in (Symbol, np.ndarray) else 0 for operand in (left, right)]
    if ranks == [1, 1]:
        return symbols.computed(np.vecdot, (left, right), entrywise=True)
    return symbols.computed(operator.matmul, (left, right))


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    function = getattr(operator, f"__{name}__")
    in_cvxpy = getattr(cp.Expression, f"__{'r' * reflected}{name}__", None)

    def apply(self: Symbol, *others: Any) -> Any:
        if any(isinstance(other, cp.Expression) and type(other) is not Symbol for other in others):
            return in_cvxpy(self, *others) if in_cvxpy else self.symbols.refuse()
        args = (*others, self) if reflected else (self, *others)
        if name == "matmul":
            result = _product(self.symbols, *args)
        else:
            result = self.symbols.computed(function, args, entrywise=True)
        # CVXPY's own code uses these operators too, and means doubles: the negative of a uint8 must not wrap around.
        dtype = result.cells.dtype
        exact = dtype in (np.float64, np.int64) or name in _LOGIC or (name == "neg" and dtype.kind == "f")
        return result if exact else self.symbols.refuse()

    return apply


def _in_place(self: Symbol, other: Any) -> Any:
    """`x += 1` also changes every alias and view of an array. For a number it only means `x = x + 1`."""
    return self.symbols.refuse() if self.shape else NotImplemented


def _method(name: str) -> Callable[..., Any]:
    def on_row(row: Any, *args: Any, **options: Any) -> Any:
        return getattr(row, name)(*args, **options)

    return lambda self, *args, **options: self.symbols.computed(on_row, (self, *args), options)


def _refusal(self: Symbol, *args: Any, **options: Any) -> NoReturn:
    self.symbols.refuse()


# A method that both have may mean another thing in CVXPY, as `reshape` does, whose order differs.
_SHARED = {name for name in dir(np.ndarray) if name[0] != "_" and callable(getattr(cp.Parameter, name, None))}
_MEMBERS = {
    **dict.fromkeys([*_SHARED, *_PLAIN_USES, "__lshift__", "__rshift__", "__xor__"], _refusal),
    **{name: _method(name) for name in _METHODS},
    **{f"__{name}__": _operator(name) for name in (*_ARITHMETIC, *_LOGIC, "neg", "pos", "abs")},
    **{f"__r{name}__": _operator(name, reflected=True) for name in (*_ARITHMETIC, "and", "or")},
    **{f"__i{name}__": _in_place for name in (*_ARITHMETIC, "and", "or")},
}
for _name, _member in _MEMBERS.items():
    setattr(Symbol, _name, _member)
