"""Building each of the core's engines by name."""

from typing import NamedTuple

from nearkin import _core
from nearkin.search._machine import simd_level
from nearkin.search._searcher import Doubles, Rows, Settings

TREES = {"kd_tree": "box", "ball_tree": "ball"}

_LEAF_SIZE = 32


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
    least_energy: float = 0,
) -> _core.Engine:
    """Return a tree, or a scan with the screen "floats", "bytes", "shorts" or "projected".

    A projection that would keep less than ``least_energy`` of the rows gives way to "bytes".
    """
    engine = direct_engine(rows, formula)
    if kind in TREES:
        leaf_size = min(settings.leaf_size or _LEAF_SIZE, len(rows))
        engine.build_tree(TREES[kind], settings.split, settings.pivot, leaf_size, threads)
    elif kind == "projected":
        engine.build_projected(most_components(rows.shape[1]), least_energy, threads)
    else:
        engine.build_codes(kind, threads)
    return engine


def most_components(n_columns: int) -> int:
    """Return the largest basis that is worth projecting on; 0 if none is."""
    return min(192, n_columns // 64 * 16)


def screens_for(formula: Formula, n_columns: int) -> tuple[str, ...]:
    """Return the screens that can serve a metric."""
    if n_columns > _core.MOST_CODED_COLUMNS or formula.p not in (1, 2):
        return ("floats",)
    if formula.p == 1:
        return ("bytes", "floats")
    return ("bytes", "shorts", "floats", *(["projected"] if most_components(n_columns) else []))
