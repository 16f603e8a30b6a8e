"""Building each of the core's engines by name."""

from typing import NamedTuple, TypeAlias

import nearkin._core as core
from nearkin.search._input import Doubles, Matrix
from nearkin.search._machine import simd_level
from nearkin.search._planner._inverted import InvertedEngine

Engine: TypeAlias = core.Engine | InvertedEngine

TREES = ("kd_tree", "ball_tree")

_LEAF_SIZE = 32

# A projection that keeps less of the rows' energy than this rejects too few of them.
_LEAST_ENERGY = 0.7


class Formula(NamedTuple):
    """A metric in the core's terms."""

    name: str  # an Engine takes "minkowski", "sqeuclidean", "cosine" and "inner_product"
    p: float = 2.0
    parameters: Doubles | None = None  # for the first two, the columns' weights


class Settings(NamedTuple):
    """The user's choices that bear on speed alone."""

    algorithm: str = "auto"
    leaf_size: int | None = None
    split: str = "variance"
    pivot: str = "mean"
    n_jobs: int | None = None
    built: bool = False  # whether engines are built before the first query


def build_engine(
    kind: str,
    rows: Matrix,
    formula: Formula,
    settings: Settings,
    threads: int = 1,
    least_energy: float = _LEAST_ENERGY,
) -> Engine:
    """Return a tree, a scan (see `screens_for`), "inverted", or "direct", which verifies every row.

    A projection that would keep less than ``least_energy`` of the rows gives way to "bytes".
    """
    if kind == "inverted":
        return InvertedEngine(rows, formula)
    tree = settings.split, settings.pivot, min(settings.leaf_size or _LEAF_SIZE, len(rows))
    basis = most_components(rows.shape[1]), least_energy
    return core.Engine(rows, formula, simd_level(), kind, *tree, *basis, threads)


def most_components(n_columns: int) -> int:
    """Return the largest basis that is worth projecting on; 0 if none is."""
    return min(192, n_columns // 64 * 16)


def has_trees(formula: Formula) -> bool:
    return formula.name != "inner_product"


def has_inverted_index(formula: Formula) -> bool:
    return formula.name != "inner_product" and formula.p in (1, 2) and formula.parameters is None


def screens_for(formula: Formula, n_columns: int) -> tuple[str, ...]:
    """Return the screens that can serve a metric."""
    if formula.name == "inner_product":
        return ("bytes", "shorts") if n_columns <= core.MOST_CODED_COLUMNS else ()
    if n_columns > core.MOST_CODED_COLUMNS or formula.p not in (1, 2):
        return ("floats",)
    if formula.p == 1:
        return ("bytes", "floats")
    return ("bytes", "shorts", "floats", *(["projected"] if most_components(n_columns) else []))
