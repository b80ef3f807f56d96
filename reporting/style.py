"""The look that every figure shares. Pyplot is never involved, so nothing is shown, kept or restyled unasked."""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, ORANGE, GREEN, PINK = COLOURS[:4]
GREY = "#555555"


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    return NotebookFigure(figsize=(width, height), layout="constrained")


def style_axes(axes: Axes, *, small: bool = False) -> None:
    """An open frame and a pale grid. A `small` panel, the width of a paper's column, has finer type and lines."""
    axes.spines[["top", "right"]].set_visible(False)
    if not small:
        axes.grid(alpha=0.2)
        return
    axes.grid(color="0.92", linewidth=0.6)
    axes.xaxis.label.set_fontsize(9)
    axes.yaxis.label.set_fontsize(9)
    axes.title.set_fontsize(8.5)
    axes.tick_params(which="both", labelsize=8)
    axes.minorticks_off()
