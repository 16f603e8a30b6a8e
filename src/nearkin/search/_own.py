"""Leaving each row out of its own neighbours, or putting it first. Rows are told apart by id."""

import numpy as np

from nearkin import _core
from nearkin.search._searcher import Doubles, Ids, Nearest, Ragged
from nearkin.search._segments import owners_of


def nearest_without_own(distances: Doubles, ids: Ids, own: Ids) -> Nearest:
    """Return one column fewer. The arrays are overwritten."""
    _core.drop_own(distances, ids, own)
    shape = len(own), ids.shape[1] - 1
    size = shape[0] * shape[1]
    return distances.ravel()[:size].reshape(shape), ids.ravel()[:size].reshape(shape)


def nearest_with_own_first(distances: Doubles, ids: Ids, own: Ids) -> Nearest:
    """Return the same shape. The arrays are overwritten."""
    late = np.flatnonzero(ids[:, 0] != own)
    others = nearest_without_own(distances[late], ids[late], own[late])
    distances[late, 1:], ids[late, 1:] = others
    distances[:, 0], ids[:, 0] = 0, own
    return distances, ids


def within_for_own(found: Ragged, own: Ids, include_self: bool) -> Ragged:
    distances, ids, offsets = found
    owners = owners_of(offsets)
    is_own = ids == own[owners]
    offsets = offsets - np.searchsorted(np.flatnonzero(is_own), offsets)
    distances, ids = distances[~is_own], ids[~is_own]
    if not include_self:
        return distances, ids, offsets
    starts = offsets[:-1]
    return (
        np.insert(distances, starts, 0),
        np.insert(ids, starts, own),
        offsets + np.arange(len(offsets)),
    )
