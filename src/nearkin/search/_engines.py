"""Building each of the core's engines by name."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin.search._machine import simd_level
from nearkin.search._searcher import Doubles, Rows, Settings

TREES = {"kd_tree": "box", "ball_tree": "ball"}

# The share of a sample's energy that a projection should keep.
_KEPT_ENERGY = 0.9


class Formula(NamedTuple):
    """A metric in the core's terms."""

    family: str  # "minkowski", "sqeuclidean" or "cosine"
    p: float
    weights: Doubles | None = None


def direct_engine(rows: Rows, formula: Formula) -> _core.Engine:
    """Return an engine with nothing built, which verifies every row."""
    return _core.Engine(rows, formula.family, formula.p, formula.weights, simd_level())


def build_engine(
    kind: str,
    rows: Rows,
    formula: Formula,
    settings: Settings,
    threads: int,
    basis: NDArray[np.float32] | None = None,
) -> _core.Engine:
    """Return a tree, or a scan with the screen "floats", "bytes", "shorts" or "projected"."""
    engine = direct_engine(rows, formula)
    if kind in TREES:
        leaf_size = min(settings.leaf_size or _leaf_size(rows.shape[1]), len(rows))
        engine.build_tree(TREES[kind], settings.split, settings.pivot, leaf_size, threads)
    else:
        engine.build_codes(kind, basis, threads)
    return engine


def _leaf_size(n_columns: int) -> int:
    return 32 if n_columns <= 4 else 64


def screens_for(formula: Formula, n_columns: int) -> tuple[str, ...]:
    """Return the screens that can serve a metric."""
    if n_columns > _core.MOST_CODED_COLUMNS or formula.p not in (1, 2):
        return ("floats",)
    return ("bytes", "floats") if formula.p == 1 else ("projected", "bytes", "shorts", "floats")


def fit_basis(rows: Rows, formula: Formula, most: int) -> NDArray[np.float32] | None:
    """Return up to ``most`` leading principal axes, or None if they would miss too much.

    They come from a sample, by subspace iteration. A poor basis costs time and never an answer.
    """
    n_rows, n_columns = rows.shape
    sample = np.empty((min(n_rows, 8 * most), n_columns), np.float32)
    direct_engine(rows, formula).embed_sample(sample)
    # Each row counts the same, however long it is.
    sample /= np.maximum(np.sqrt(np.einsum("ij,ij->i", sample, sample)), 1e-15)[:, None]
    axes = sample[:: len(sample) // most][:most].T
    for _ in range(2):
        axes, energies = _orthonormal(sample.T @ (sample @ axes))
    kept = np.cumsum(np.square(sample @ axes).sum(axis=0)) / len(sample)
    if kept[-1] < 0.7:
        return None
    count = min(most, 16 * (int(np.searchsorted(kept, _KEPT_ENERGY)) // 16 + 1))
    return np.ascontiguousarray(axes[:, :count] @ _mixer(count), np.float32)


def _orthonormal(vectors: NDArray[np.float32]) -> tuple[NDArray[np.float32], None]:
    return np.linalg.qr(vectors)[0], None


def _mixer(size: int) -> Doubles:
    """Return a rotation (a cosine transform) that spreads the first axis's weight over all.

    Every component of a row shares one step, which the largest would otherwise set.
    """
    middles = np.arange(size) + 0.5
    return math.sqrt(2 / size) * np.cos(np.outer(middles, middles) * (math.pi / size))
