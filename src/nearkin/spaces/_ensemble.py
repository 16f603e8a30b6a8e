"""The trees, networks and regressions that give each row a score.

Each member of the ensemble was fitted without one fold of the training rows, and its score is the
sum of its three parts. A training row is scored by the member that never saw it, and a new row by
the mean of all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.search._machine import simd_level
from nearkin.spaces._space import Content
from nearkin.spaces._terms import PANEL, Sparse, padded, project

_MANY_COLUMNS = 96  # From here on, it pays to pass over the terms that no tree reads.


class Trees(NamedTuple):
    """Every member's trees, equally many for each. See core/learning/forest.hpp.

    They split on the terms times ``columns``.
    """

    columns: Array
    edges: Array
    edge_starts: Array
    nodes: Array
    node_starts: Array
    leaves: Array


class Networks(NamedTuple):
    """A line of ``weights`` for each member. See core/learning/learning.hpp."""

    width: int
    depth: int
    weights: Array

    def shape(self, n_terms: int, n_scores: int) -> tuple[int, int, int, int]:
        return n_terms, self.width, self.depth, n_scores + -n_scores % PANEL

    def total(self, terms: Sparse, n_terms: int, n_scores: int, members: slice) -> Array:
        """Return the sum of some members' scores."""
        shape = self.shape(n_terms, n_scores)
        sums = np.zeros((len(terms.starts) - 1, shape[3]), np.float32)
        core.run_networks(simd_level(), shape, self.weights[members], terms, sums)
        return sums[:, :n_scores]


@dataclass(eq=False)
class Ensemble:
    """Scores are amounts or their logs in units of ``scale``, or the log odds of classes.

    Two classes have one score. ``slopes`` has a line for each term and a column for each member.
    """

    n_members: int
    n_scores: int
    scale: float
    trees: Trees | None = None
    networks: Networks | None = None
    slopes: Array | None = None

    @cached_property
    def _forest(self) -> tuple[core.Forest, Array, Array]:
        """The trees, the map to their columns, and which terms that reads."""
        assert self.trees is not None
        columns = self.trees.columns
        is_read = np.asarray(columns.any(axis=1))
        return core.Forest(self.trees[1:3], self.trees[3:]), padded(columns), is_read

    @cached_property
    def _slopes(self) -> Array:
        assert self.slopes is not None
        return padded(self.slopes)

    def scores(self, terms: Sparse, n_terms: int, fold: int = -1) -> Array:
        """Return the scores by the member that left a fold out, or by all. Sums have one order."""
        first, end = (0, self.n_members) if fold < 0 else (fold, fold + 1)
        sums = np.zeros((len(terms.starts) - 1, self.n_scores), np.float32)
        if self.trees is not None:
            forest, columns, is_read = self._forest
            n = (len(self.trees.node_starts) - 1) // self.n_members
            read = terms.only(is_read) if columns.shape[1] > _MANY_COLUMNS else terms
            numbers = project(read, columns)[:, : self.trees.columns.shape[1]]
            forest.add_leaves(np.ascontiguousarray(numbers), first * n, end * n, sums)
        if self.networks is not None:
            sums += self.networks.total(terms, n_terms, self.n_scores, slice(first, end))
        if self.slopes is not None:
            sums += project(terms, self._slopes)[:, first:end].cumsum(axis=1)[:, -1:]
        sums /= end - first
        return sums

    def to_content(self) -> Content:
        manifest: dict[str, Any] = {
            "members": self.n_members,
            "scores": self.n_scores,
            "scale": self.scale,
        }
        arrays = {} if self.trees is None else self.trees._asdict()
        if self.networks is not None:
            manifest |= {"width": self.networks.width, "depth": self.networks.depth}
            arrays["weights"] = self.networks.weights
        return manifest, arrays | ({} if self.slopes is None else {"slopes": self.slopes})

    @classmethod
    def from_content(cls, manifest: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Undo `to_content`. The core checks the trees and networks when they are first used."""
        ensemble = cls(int(manifest["members"]), int(manifest["scores"]), float(manifest["scale"]))
        counts = []
        if "nodes" in arrays:
            ensemble.trees = Trees(*(arrays[name] for name in Trees._fields))
        if "weights" in arrays:
            ensemble.networks = Networks(manifest["width"], manifest["depth"], arrays["weights"])
            counts.append(len(arrays["weights"]))
        if "slopes" in arrays:
            ensemble.slopes = arrays["slopes"]
            counts.append(arrays["slopes"].shape[1])
        if ensemble.n_members < 1 or set(counts) - {ensemble.n_members}:
            raise ValueError("members")
        return ensemble


def probabilities(scores: Array) -> Array:
    """Return the classes' probabilities that some scores stand for."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    odds: Array = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
