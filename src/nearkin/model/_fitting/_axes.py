"""The map from terms to points, under which near rows look alike in the columns that matter.

It has three parts. Each important column has axes of its own, on which a number is mostly its rank.
The networks' first layer adds the mixtures of columns, words and vectors that they found. And a
place has its kilometres, scaled so that the nearest rows are among the few hundred closest on the
map. Where rows drift, the time has an axis too, so that recent and added rows vote first.
"""

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._fitting._ensemble import Fitted
from nearkin.search import Index
from nearkin.spaces import Place, Ramps, Sparse, Terms, project

_SAMPLE_ROWS, _SAMPLE_CELLS = (100, 2000), 2_000_000
_MOST_GROUPS, _LEVEL_AXES = 32, 12
_Z_SCORE = 0.08  # Beside ranks from 0 to 1. It keeps a wild number far from the others.
_LEAST_VARIANCE = 0.03  # So that a nearly constant column isn't blown up. Even ranks have 0.083.
_POWERS, _COLUMNS_IN_VIEW = (1, 1.5, 2, 2.5), 5
_EMBEDDING = 0.2  # Its variance, where the columns' own axes have 1 together.
_KEPT_VARIANCE, _MOST_AXES, _MOST_POINT_CELLS = 0.99, 32, 24_000_000
_NEARBY_SHARE, _NEARBY_ROWS, _NEARBY_DISTANCE = 1 / 60, (20, 300), 0.6
_RECENCY = 0.6  # For each standard deviation of the time.
_TELLING_SHARE, _DRIFTING_SHARE = 0.1, 0.03  # A place or a time that matters less is scaled down.


def fit_axes(
    terms: Terms,
    sparse: Sparse,
    places: list[Place],
    fitted: Fitted,
    time: int | None,
    seed: int,
    n_rows: int,
) -> Array:
    """Return a line for each term and a column for each axis, for a table of ``n_rows``."""
    n_terms, random = len(terms.owners), np.random.default_rng(seed)
    sample = sparse.head(int(np.clip(_SAMPLE_CELLS // n_terms, *_SAMPLE_ROWS)), n_terms)
    sample -= sample.mean(axis=0)

    def variance(matrix: Array, own: slice = slice(None)) -> float:
        return float(np.square(sample[:, own] @ matrix, dtype=np.float64).sum() / len(sample))

    parts = [fitted.embedding * np.sqrt(_EMBEDDING / (variance(fitted.embedding) + 1e-30))]
    shares = fitted.shares.copy()
    for place in places:
        shares[place.groups] = 0
    shares = _focused(shares)
    for at in np.argsort(-shares, kind="stable")[:_MOST_GROUPS].tolist():
        own = slice(*terms.firsts[at : at + 2])
        if terms.groups[at].part != "tokens" and not terms.is_vector[own.start]:
            axes = _own_axes(terms, at, random)
            parts.append(np.zeros((n_terms, axes.shape[1]), np.float32))
            size = shares[at] / max(variance(axes, own), _LEAST_VARIANCE)
            parts[-1][own] = axes * np.sqrt(size)
    matrix = np.hstack(parts, dtype=np.float32)
    points = (sample @ matrix).astype(np.float64)
    variances, principal = (each[..., ::-1] for each in np.linalg.eigh(points.T @ points))
    n_axes = 1 + int(np.searchsorted(variances.cumsum(), _KEPT_VARIANCE * variances.sum()))
    matrix = matrix @ principal[:, : min(n_axes, _MOST_AXES, max(16, _MOST_POINT_CELLS // n_rows))]
    matrix /= np.sqrt(variance(matrix)) or 1
    maps = [_map_axes(place, sparse, fitted.shares[place.groups].sum()) for place in places]
    if time is not None:
        share = fitted.shares[np.searchsorted(terms.firsts, time)]
        weight = _RECENCY * np.clip(share / _DRIFTING_SHARE, 0.2, 1)
        maps.append(weight * (np.arange(len(matrix)) == time)[:, None])
    return np.hstack([matrix, *maps], dtype=np.float32)


def _focused(shares: Array) -> Array:
    """Sharpen the shares until about five columns count, as rows can't be alike in many at once."""
    for power in _POWERS:
        focused = shares**power / (np.sum(shares**power) or 1)
        if np.square(focused).sum() >= 1 / _COLUMNS_IN_VIEW:
            break
    return np.asarray(focused)


def _own_axes(terms: Terms, at: int, random: np.random.Generator) -> Array:
    """Return one axis for a number, or axes on which all levels are about equally far apart."""
    group = terms.groups[at]
    if isinstance(group, Ramps):
        return np.append(_Z_SCORE if group.knots else 0.5, group.ranks)[:, None]
    is_few = group.size <= _LEVEL_AXES
    axes = np.eye(group.size) if is_few else random.normal(size=(group.size, _LEVEL_AXES))
    return np.asarray(0.4 * axes / np.linalg.norm(axes, axis=1, keepdims=True))


def _map_axes(place: Place, sparse: Sparse, share: float) -> Array:
    points = project(sparse, place.kilometres)
    k = min(int(np.clip(len(points) * _NEARBY_SHARE, *_NEARBY_ROWS)), len(points))
    reach = np.median(Index(points).query(points[:500], k)[0][:, -1])
    # Where rows crowd onto a few spots, the reach is 0 and sets no scale.
    reach = max(reach, points.std(axis=0).sum() / 100)
    return np.asarray(place.kilometres * _NEARBY_DISTANCE / reach * min(1, share / _TELLING_SHARE))
