"""A proof as text and as LaTeX. Weights and the bound are shown exactly, and other numbers to six digits."""

import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from regretlab.analysis.latex import escaped
from regretlab.analysis.worst.algebra import Number, Product, Scalar, Vector
from regretlab.analysis.worst.model import Model

_NOTATION = (
    "The start w_1 is the origin, u is the comparator, and f_t is loss t less a constant.\n"
    "g_t is a subgradient of f_t at w_t, and g_t(x) one at x. d_t is a unit vector along a step.\n"
    "For an update x, h_t(x) is a subgradient at the exact minimiser, and e(x), o(x) and s_t(x) make up its error.\n"
    "With each argmin taken over the set:"
)
_SUM = "Every game meets these inequalities. Add them with their weights."
_SQUARES = (
    "The sum of their left sides is the quantity, plus a tiny remainder, plus the squared lengths of these vectors."
)
_END = "The remainder is at most {}, so the quantity is at most {}."
_IN_MATHS = {
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "‖": r"\|",
    "²": "^2",
    "≤": r"\le ",
    "argmin": r"\operatorname{argmin}",
    "δ": r"\delta ",
}
_SYMBOL = re.compile(r"\b((?:[a-z]_(?:\d+|t)|[eo](?=\())(?:\([\w]+\))?|[ux]\b)")


def definitions(model: Model) -> tuple[str, ...]:
    """The learner as it was read: its solves and the points that it mixed; and where each loss is taken to be 0."""
    lines = []
    for update, step in zip(model.updates, (step for step in model.steps if step.kind == "solved"), strict=True):
        terms = [(1.0, f"⟨{_vector(update.theta)}, x⟩")] if update.theta.terms else []
        terms += [(step.curvature / 2, "‖x‖²"), *((weight, f"f_{s}(x)") for s, weight in step.weights)]
        delta = 0 if step.exact else model.question.delta(step.t)
        lines.append(f"{model.names[update.answer]} = argmin {_sum(terms)}" + (f",  δ = {delta:.6g}" if delta else ""))
    made = {name: point for point, name in model.names.items() if point not in model.vertices}
    made |= {f"w_{t}": point for t, point in enumerate(model.played, 1) if model.names[point] != f"w_{t}"}
    lines += [f"{name} = {_vector(point)}" for name, point in made.items()]
    zeros = [f"f_{loss.t}({model.names[x]})" for loss in model.losses for x, value in loss.values.items() if not value]
    return (*lines, " = ".join([*zeros, "0"])) if zeros else tuple(lines)


def as_text(proof: Any) -> str:
    """A `Proof` for a terminal."""
    weights = [_exactly(use.weight) for use in proof.inequalities]
    width = max(map(len, weights), default=0)
    uses = [
        f"{weight:>{width}}  {use.name}:  {_inequality(use)}"
        for weight, use in zip(weights, proof.inequalities, strict=True)
    ]
    parts = {
        f"The quantity is {proof.subject}.\n{_NOTATION}": proof.definitions,
        "In these terms the quantity is:": [_scalar(proof.quantity)],
        _SUM: uses,
        _SQUARES: map(_vector, proof.squares),
        _END.format(_exactly(proof.remainder), _exactly(proof.bound)): (),
    }
    return "\n\n".join("\n  ".join([heading, *lines]) for heading, lines in parts.items())


def as_latex(proof: Any) -> str:
    """A `Proof` for a document. Formulas are inline, so that long ones break."""
    uses = [
        f"{_maths(_exactly(use.weight))} $\\times$ {_prose(use.name)}: {_maths(_inequality(use))}"
        for use in proof.inequalities
    ]
    parts = [
        rf"\paragraph{{Setting.}} The quantity is {escaped(proof.subject)}.",
        rf"\paragraph{{Claim.}} It is at most {_maths(_exactly(proof.bound))}.",
        rf"\paragraph{{Proof.}} {_prose(_NOTATION)}",
        _list(map(_maths, proof.definitions)),
        f"In these terms the quantity is {_maths(_scalar(proof.quantity))}. {_SUM}",
        _list(uses),
        _SQUARES,
        _list(_maths(_vector(square)) for square in proof.squares),
        _END.format(_maths(_exactly(proof.remainder)), _maths(_exactly(proof.bound))),
    ]
    return "\n".join(filter(None, parts)) + "\n"


def _list(items: Iterable[str]) -> str:
    body = "".join(f"  \\item {item}\n" for item in items)
    return f"\\begin{{itemize}}\\raggedright\n{body}\\end{{itemize}}" if body else ""


def _maths(formula: str) -> str:
    formula = re.sub(r"_(\d+)", r"_{\1}", formula)
    formula = re.sub(r"(?<=\d)e([+-])0*(\d+)", r" \\cdot 10^{\1\2}", formula)
    for plain, latex in _IN_MATHS.items():
        formula = formula.replace(plain, latex)
    return f"${formula}$"


def _prose(text: str) -> str:
    return _SYMBOL.sub(lambda found: _maths(found[0]), text)


def _exactly(number: Number) -> str:
    """A decimal if it is one, and otherwise a fraction."""
    fraction = Fraction(number)
    decimal = Decimal(fraction.numerator) / fraction.denominator
    return f"{decimal:f}" if decimal == fraction else str(fraction)


def _sum(terms: Iterable[tuple[Number, str]]) -> str:
    text = ""
    for coefficient, symbol in terms:
        size = f"{abs(float(coefficient)):.6g}"
        if coefficient:
            text += f" {'-' if coefficient < 0 else '+'} {symbol if size == '1' else f'{size} {symbol}'}"
    return re.sub("^ - ", "-", text.removeprefix(" + ")) or "0"


def _vector(vector: Vector) -> str:
    return _sum((coefficient, name) for name, coefficient in vector.terms.items())


def _product(product: Product) -> str:
    left, right = _vector(product.left), _vector(product.right)
    return f"‖{left}‖²" if product.left == product.right else f"⟨{left}, {right}⟩"


def _scalar(scalar: Scalar) -> str:
    numbers = [(coefficient, name) for name, coefficient in scalar.numbers.items()]
    return _sum([*numbers, *((product.factor, _product(product)) for product in scalar.products)])


def _inequality(use: Any) -> str:
    return f"{_scalar(use.left)} ≤ {float(use.limit):.6g}"
