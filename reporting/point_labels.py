"""Labels for the points of a chart that keep clear of each other, however the points cluster.

The panel is cut into small cells. Each label in turn takes the cheapest place: near its point, on no cell that a label
or a marker has taken, and across few lines. This is done at each drawing, so it follows a change of size or of limits.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text

from regretlab.convex.arrays import Array
from regretlab.reporting.style import darker

_FONT_SIZE = 7
_INK = 0.8  # Text is a darker shade of its line's colour, since small pale type is hard to read.
_CELL = 1.5  # In points. Every other length here is in cells.
_PADDING = 1  # Around a label.
_MARKER_RADIUS = 3
_NEIGHBOURHOOD = 20  # Points with the most others this near choose first.
_SHORTLIST = 400  # How many of the best places have the line back to their point examined.
_SAMPLES = 50  # Along such a line.
# What each cell costs, in cells of distance from the point.
_ON_TAKEN = 1e4  # Under the label: another label, or a marker.
_ON_LINE = 1.5  # Under the label: a curve, or the line from another label.
_ACROSS_TAKEN = 5.0  # Under the line from the label to its point.


class PointLabels(Artist):
    """Adds labels to a panel, and places them just before they are drawn."""

    zorder = 0

    def __init__(self, axes: Axes) -> None:
        super().__init__()
        self.panel = axes
        self.labels: list[Annotation] = []
        self.set_in_layout(False)
        axes.add_artist(self)

    def add(self, text: str, point: tuple[float, float], colour: str) -> None:
        """Label a point, which is in the data's coordinates."""
        label = self.panel.annotate(
            text,
            point,
            xytext=(0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=_FONT_SIZE,
            color=darker(colour, _INK),
            bbox={"boxstyle": "square,pad=0.05", "facecolor": "white", "edgecolor": "none", "alpha": 0.7},
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2},
        )
        label.set_in_layout(False)
        self.labels.append(label)

    def draw(self, renderer: Any) -> None:
        axes, cell = self.panel, renderer.points_to_pixels(_CELL)

        def in_cells(pixels: Array) -> Array:
            return (pixels - axes.bbox.min) / cell

        board = _Board(axes.bbox.size / cell)
        for line in axes.lines:
            for start, end in pairwise(in_cells(line.get_transform().transform(line.get_xydata()))):
                board.draw_line(start, end)
        points = in_cells(axes.transData.transform([label.xy for label in self.labels]))
        in_view = np.flatnonzero(((points >= 0) & (points < board.shape)).all(axis=1))
        for point in points[in_view]:
            board.take(point - _MARKER_RADIUS, 2 * _MARKER_RADIUS)
        neighbours = (np.linalg.norm(points[:, None] - points, axis=2) < _NEIGHBOURHOOD).sum(axis=1)
        for index in sorted(in_view, key=lambda index: -neighbours[index]):
            label = self.labels[index]
            size = Text.get_window_extent(label, renderer).size / cell + 2 * _PADDING  # Without its line.
            label.xyann = tuple(_CELL * (board.place(points[index], size) - points[index]))


class _Board:
    """A panel's cells, indexed [x, y]: those `taken` by a label or a marker, and those `lined`."""

    def __init__(self, size: Array) -> None:
        self.shape = np.maximum(size.astype(int), 1)
        self.taken = np.zeros(self.shape, bool)
        self.lined = np.zeros(self.shape, bool)

    def take(self, corner: Array, size: Array | int) -> None:
        left, bottom = np.maximum(np.round(corner), 0).astype(int)
        right, top = np.round(corner + size).astype(int)
        self.taken[left:right, bottom:top] = True

    def draw_line(self, start: Array, end: Array) -> None:
        cells = np.linspace(start, end, self.shape.max())
        x, y = cells[((cells >= 0) & (cells < self.shape)).all(axis=1)].astype(int).T
        self.lined[x, y] = True

    def place(self, point: Array, size: Array) -> Array:
        """Take the cheapest box of this size for a point's label, and return its centre."""
        size = np.minimum(np.ceil(size).astype(int), self.shape)
        covered = _box_sums(_ON_TAKEN * self.taken + _ON_LINE * self.lined, size)
        corners = np.indices(covered.shape).reshape(2, -1).T
        distances = np.linalg.norm(np.clip(point, corners, corners + size) - point, axis=1)
        prices = covered.ravel() + distances
        shortlist = np.argsort(prices, kind="stable")[:_SHORTLIST]
        crossed = self._length_taken(point, corners[shortlist] + size / 2)
        corner = corners[shortlist[np.argmin(prices[shortlist] + _ACROSS_TAKEN * crossed)]]
        self.take(corner, size)
        self.draw_line(point, corner + size / 2)
        return corner + size / 2

    def _length_taken(self, start: Array, ends: Array) -> Array:
        """The length of each line from `start` to one of `ends` that runs over taken cells."""
        x, y = np.linspace(start, ends, _SAMPLES).astype(int).T
        return self.taken[x, y].mean(axis=1) * np.linalg.norm(ends - start, axis=1)


def _box_sums(values: Array, size: Array) -> Array:
    """The sum over each box of this size, by its lower left corner: a summed-area table."""
    width, height = size
    sums = np.pad(values.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    return sums[width:, height:] - sums[:-width, height:] - sums[width:, :-height] + sums[:-width, :-height]
