"""Leaving each row out of its own neighbours, or putting it first. Matrix are told apart by id."""

import numpy as np

import nearkin._core as core
from nearkin.search._collectors import Answer
from nearkin.search._input import Doubles, Ids


def nearest_without_own(distances: Doubles, ids: Ids, own: Ids) -> Answer:
    """Return one column fewer. The arrays are overwritten."""
    core.drop_own(distances, ids, own)
    shape = len(own), ids.shape[1] - 1
    size = shape[0] * shape[1]
    return distances.ravel()[:size].reshape(shape), ids.ravel()[:size].reshape(shape)


def nearest_with_own_first(distances: Doubles, ids: Ids, own: Ids) -> Answer:
    """Return the same shape. The arrays are overwritten."""
    late = np.flatnonzero(ids[:, 0] != own)
    others = nearest_without_own(distances[late], ids[late], own[late])
    distances[late, 1:], ids[late, 1:] = others
    distances[:, 0], ids[:, 0] = 0, own
    return distances, ids


def within_with_own_first(distances: Doubles, ids: Ids, offsets: Ids, own: Ids) -> Answer:
    distances, ids = np.insert(distances, offsets[:-1], 0), np.insert(ids, offsets[:-1], own)
    return distances, ids, offsets + np.arange(len(offsets))
