"""A signal in a bounded number of points, none of which shows motion that did not happen.

The rows are cut into equal blocks. A block is drawn as a line that follows its samples if the points can be
afforded, and otherwise as a band from its least to its greatest value.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hil.reports.polyline import simplify

Values = NDArray[np.float64]

POINTS_PER_BLOCK = 8  # on average
BAND_POINTS = 4  # the corners of one block
LARGEST = 1e300  # no axis can span values beyond it
SMOOTH = 12  # blocks that need at most this many points get them first


class Curve(NamedTuple):
    x: Values
    y: Values  # NaN breaks the line


class Sketch(NamedTuple):
    line: Curve
    band: Curve  # outlines, with NaN between them; empty if the line covers everything


def block_size(rows: int, points: int) -> int:
    return max(1, -(-rows * POINTS_PER_BLOCK // points)) if rows > points else 1


def sketch(curve: Curve, points: int) -> Sketch:
    sketcher = Sketcher(len(curve.x), points)
    sketcher.see(curve)
    return sketcher.finish()


class Sketcher:
    """Takes the rows in batches. Each but the last must be a multiple of `block_size`."""

    def __init__(self, rows: int, points: int) -> None:
        self._size, self._points = block_size(rows, points), points
        blocks = -(-rows // self._size)
        self._ranges = np.empty((blocks, 2))
        self._edges = np.empty((blocks, 2, 2))  # x and y of the first and the last row
        self._counts = np.zeros(blocks, np.intp)  # 0 for a band
        self._parts = [np.empty((0, 2))]
        self._seen = self._held = 0
        self._quiet = -1.0  # the largest range of a block that was refused for lack of points

    def see(self, curve: Curve) -> None:
        (x, y), size = curve, self._size
        ranges, counts, kept = simplify(x, y, size, self._points // 4, self._quiet, SMOOTH)
        blocks = slice(self._seen, self._seen + len(counts))
        ends = np.minimum(size * np.arange(len(counts))[:, None] + [0, size - 1], len(x) - 1)
        self._ranges[blocks], self._counts[blocks], self._seen = ranges, counts, blocks.stop
        self._edges[blocks, :, 0], self._edges[blocks, :, 1] = x[ends], y[ends]
        self._parts.append(np.column_stack([x[kept], y[kept]]))
        self._held += len(kept)
        if self._held > 4 * self._points:
            self._keep(self._affordable())

    def finish(self) -> Sketch:
        affordable = self._affordable()
        # Steady noise would be striped if only some of its blocks were lines.
        self._keep(affordable & ((self._counts <= SMOOTH) | (self._spans() > 2 * self._quiet)))
        runs = np.flatnonzero(np.diff(self._counts == 0, prepend=False, append=False)).reshape(-1, 2)
        joints = np.full((len(runs), 3, 2), np.nan)  # the line goes up to each band, and on from it
        joints[:, 0], joints[:, 2] = self._edges[runs[:, 0], 0], self._edges[runs[:, 1] - 1, 1]
        joints[runs[:, 0] == 0, 0, 1] = joints[runs[:, 1] == self._seen, 2, 1] = np.nan  # no line to join
        places = (np.cumsum(self._counts) - self._counts)[runs[:, 0]].repeat(3)
        x, y = np.insert(self._parts[0], places, joints.reshape(-1, 2), axis=0).T
        band = np.concatenate([np.empty((0, 2)), *(self._outline(*run) for run in runs)])
        return Sketch(
            Curve(x, np.where(np.isfinite(y), y.clip(-LARGEST, LARGEST), np.nan)),
            Curve(*band.clip(-LARGEST, LARGEST).T),
        )

    def _spans(self) -> Values:
        with np.errstate(over="ignore"):
            return np.asarray(self._ranges[: self._seen, 1] - self._ranges[: self._seen, 0])

    def _affordable(self) -> NDArray[np.bool_]:
        """Return a mask of the blocks that can be lines: smooth ones first, then those that move most."""
        counts, spans = self._counts[: self._seen], self._spans()
        order = np.lexsort((-spans, np.minimum(counts, SMOOTH + 1)))
        extra = np.where(counts > 0, counts - BAND_POINTS, 0)[order]
        fits = np.empty(len(counts), bool)
        fits[order] = (extra <= 0) | (np.cumsum(extra) <= self._points - BAND_POINTS * len(counts))
        self._quiet = spans[~fits & (counts > SMOOTH)].max(initial=self._quiet)
        return fits

    def _keep(self, blocks: NDArray[np.bool_]) -> None:
        counts = self._counts[: self._seen]
        self._parts = [np.concatenate(self._parts)[blocks.repeat(counts)]]
        counts[~blocks], self._held = 0, len(self._parts[0])

    def _outline(self, first: int, stop: int) -> Values:
        """Return the outline of these blocks' band, along its top and back along its bottom."""
        x = np.append(self._edges[first:stop, 0, 0], self._edges[stop - 1, 1, 0]).repeat(2)[1:-1]
        low, high = self._ranges[first:stop].repeat(2, axis=0).T
        return np.column_stack([[*x, *x[::-1], np.nan], [*high, *low[::-1], np.nan]])
