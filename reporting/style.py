"""The look that every figure shares. Pyplot is never involved, so nothing is shown, kept or restyled unasked."""

import re
from io import BytesIO
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from regretlab.convex.errors import InputError

#: Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, ORANGE, GREEN, PINK = COLOURS[:4]
GREY = "#555555"
#: A bound is thin and dashed. Only the spread over seeds is shaded, so that neither is taken for the other.
BOUND_STYLE: Any = {"linewidth": 0.9, "linestyle": (0, (5, 3))}
SPREAD_STYLE: Any = {"alpha": 0.15, "linewidth": 0}
SPREAD_LABEL = "range over seeds"
#: The share of its terms' size below which a value is only their rounding.
ROUNDING = 1e-12

_CONJECTURE_DASHES = ((1, 2), (7, 2, 1, 2), (2.5, 1.5), (5, 2, 1, 2, 1, 2))
_LEAST_RANGE = 0.01  # Values closer than this share of their size are drawn as level, not magnified.


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    return NotebookFigure(figsize=(width, height), layout="constrained")


def given_axes(ax: Any, counts: range) -> list[Axes]:
    """A user's `ax=` as a list: one Axes, or several in any nesting, as `subplots` returns them."""
    given = list(np.ravel(np.array(ax, dtype=object)))
    if wrong := [one for one in given if not isinstance(one, Axes)]:
        raise InputError(f"ax must be Matplotlib axes, as from plt.subplots(), not a {type(wrong[0]).__name__}")
    if len(given) not in counts:
        raise InputError(f"ax must hold {' or '.join(map(str, counts))} Axes for this plot, not {len(given)}")
    return given


def one_axes(ax: Any) -> Axes | None:
    """The `ax=` of a plot with one panel, if it was given."""
    return None if ax is None else given_axes(ax, range(1, 2))[0]


def figure_of(axes: Axes) -> Figure:
    """The whole figure, even from inside a subfigure."""
    return axes.figure.figure


def conjecture_style(place: int) -> dict[str, Any]:
    """As thin as a proved bound, with dashes of its own."""
    return BOUND_STYLE | {"linestyle": (0, _CONJECTURE_DASHES[place % len(_CONJECTURE_DASHES)])}


def darker(colour: str, share: float) -> tuple[float, float, float]:
    """The colour at this share of its brightness."""
    red, green, blue = to_rgb(colour)
    return share * red, share * green, share * blue


def denoised(values: Any, size: Any) -> Any:
    """The values, with 0 for those that are only the rounding of terms of this size."""
    return values * ~(abs(values) <= ROUNDING * size)


def keep_level(axes: Axes, which: str, values: Any) -> None:
    """Give an axis enough range that values which hardly differ look alike."""
    low, high = np.nanmin(values), np.nanmax(values)
    least = _LEAST_RANGE * max(abs(low), abs(high))
    if high - low < least:
        axes.set(**{f"{which}lim": ((low + high) / 2 - least, (low + high) / 2 + least)})


def typeset(text: str, length: int) -> str:
    """A user's text, wrapped, with its exponents raised. Nothing else in it is read as mathematics."""
    wrapped = fill(text.replace(" = ", "\xa0=\xa0"), length, max_lines=3, placeholder="…")
    escaped = wrapped.replace("\\", "∖").replace("$", r"\$")
    return re.sub(r"\^(-?\d+(?:[./]\d+)?)", r"$^{\1}$", escaped)


def style_axes(axes: Axes, *, small: bool = False) -> None:
    """An open frame and a pale grid. A `small` panel, the width of a paper's column, has finer type and lines."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    if not small:
        axes.grid(alpha=0.2)
        return
    axes.grid(color="0.92", linewidth=0.6)
    axes.xaxis.label.set_fontsize(9)
    axes.yaxis.label.set_fontsize(9)
    axes.title.set_fontsize(8.5)
    axes.tick_params(which="both", labelsize=8)
    axes.minorticks_off()
