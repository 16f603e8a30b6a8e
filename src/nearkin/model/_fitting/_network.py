"""Small neural networks on the terms, which find smooth effects and read tokens and vectors.

Steps are Adam's. The ramps are kept low, so that a network finds the smooth shape first and leaves
sharp ones to the trees.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.model._fitting._task import Stopping, Task
from nearkin.search._machine import simd_level
from nearkin.spaces import Networks, Sparse, Terms


class _Design(NamedTuple):
    width: int
    depth: int
    dropout: float
    ramp_height: float
    rate: float


_FOR_FEW, _FOR_MANY, _MANY_ROWS = (
    _Design(64, 2, 0.15, 0.3, 0.01),
    _Design(64, 3, 0, 0.6, 0.005),
    5000,
)
_MANY_CLASSES = 8
_BATCH, _LEAST_BATCH, _STEPS_AN_EPOCH = 128, 32, 8
_MOST_EPOCHS = 300
# A member's work, in lines of weights that are read, at some numbers of rows.
_ROWS, _WORK = (1000, 1600, 4000, 12_000), (6e6, 8e6, 4e7, 1.8e8)
_WARMING_STEPS, _COOLING = 40, (0.4, 0.12)
_DAMPING, _DECAY = 0.3, 0.04
_CHECKED_ROWS = 1000
_HOPELESS = 1.45  # Times the loss of the trees, after a quarter of the steps.
_PATIENCE = 4  # Checks with no gain. Each comes after a fifth more steps.


class Descended(NamedTuple):
    """The networks, and each row's score by the member that left it out.

    ``embedding`` has a line for each term: what it came to add to the first layer of some members.
    """

    networks: Networks
    scores: Array
    embedding: Array


def descend(
    terms: Terms,
    sparse: Sparse,
    heights: Array,
    task: Task,
    rival: Array,
    seed: int,
    pool: Executor,
) -> Descended:
    """Fit every member's network. A term learns faster the more it is raised by ``heights``.

    ``rival`` has the trees' scores. Networks that stay far behind those are given up.
    """
    n_rows, n_terms = len(task.targets), len(heights)
    design = _FOR_FEW if n_rows < _MANY_ROWS else _FOR_MANY
    if len(task.start) > _MANY_CLASSES:
        design = design._replace(width=2 * design.width)
    heights = (heights * np.where(terms.is_ramp, design.ramp_height, 1)).astype(np.float32)
    raised = sparse._replace(values=sparse.values * heights[sparse.indices])
    batch = int(np.clip(n_rows // _STEPS_AN_EPOCH, _LEAST_BATCH, _BATCH))
    members = [
        _Member(terms, raised, task, design, split, batch, [seed, i])
        for i, split in enumerate(task.splits)
    ]
    lines = design.width * (design.depth - 1) + len(task.start)
    work = batch * (2 * len(sparse.values) / n_rows + 1.5 * lines) + 5 * (n_terms + lines)
    most = int(min(np.interp(n_rows, _ROWS, _WORK) / work, _MOST_EPOCHS * max(1, n_rows / batch)))
    checked = np.concatenate([member.held for member in members])
    hopeless = _HOPELESS * task.total_loss(rival[checked], checked)
    networks = Networks(
        design.width, design.depth, _descend(members, max(most, 12), hopeless, pool)
    )

    def first_layers(weights: Array) -> Array:
        lines = weights[:, design.width : (1 + n_terms) * design.width]
        return lines.reshape(len(weights), n_terms, design.width)

    moved = first_layers(networks.weights[:2]) - first_layers(
        np.array([m.start for m in members[:2]])
    )
    first_layers(networks.weights)[:] *= heights[:, None]
    scores = np.empty((n_rows, len(task.start)), np.float32)
    for i, (_, held) in enumerate(task.splits):
        scores[held] = networks.total(sparse.take(held), n_terms, len(task.start), slice(i, i + 1))
    return Descended(networks, scores, np.hstack(list(moved)) * heights[:, None])


class _Member:
    """One network. Its ``state`` has the weights, Adam's two moments, and the weights' average."""

    def __init__(
        self,
        terms: Terms,
        sparse: Sparse,
        task: Task,
        design: _Design,
        split: tuple[Array, Array],
        batch: int,
        seed: list[int],
    ) -> None:
        self._sparse, self._task, self._design = sparse, task, design
        self._training, self.held = split[0], split[1][:_CHECKED_ROWS]
        self._batch, self._random = min(batch, len(self._training)), np.random.default_rng(seed)
        self._checked, self._sizes = sparse.take(self.held), (len(terms.owners), len(task.start))
        self.start = self._first_weights(terms)
        self.state = np.zeros((4, len(self.start)), np.float32)
        self.state[0] = self.state[3] = self.start

    def _first_weights(self, terms: Terms) -> Array:
        """Ramps and tokens start at 0, so that they count only as far as the rows call for."""
        normal, width, start = self._random.normal, self._design.width, self._task.start
        first = np.zeros((1 + len(terms.owners), width))
        spread = 0.3 / np.sqrt(len(terms.features))
        first[0], first[1:][terms.is_linear] = (
            normal(0, 0.3, width),
            normal(0, spread, (terms.is_linear.sum(), width)),
        )
        hidden = normal(0, 1.2 / np.sqrt(width), (self._design.depth - 1, 1 + width, width))
        hidden[:, 0] = 0
        last = np.zeros((1 + width, self._networks(first).shape(*self._sizes)[3]))
        last[:, : len(start)] = [start, *normal(0, 0.3 / np.sqrt(width), (width, len(start)))]
        return np.concatenate([first, hidden, last], axis=None).astype(np.float32)

    def _networks(self, weights: Array) -> Networks:
        return Networks(self._design.width, self._design.depth, weights)

    def advance(self, done: int, steps: int, pace: float) -> float:
        """Take some steps at a share of the full rate, and return the loss on rows left out."""
        design, size, average = self._design, self._batch, self._networks(self.state[3:])
        per_epoch = len(self._training) // size
        epochs = (self._random.permutation(self._training) for _ in range(-(-steps // per_epoch)))
        batches = np.concatenate([rows[: per_epoch * size] for rows in epochs]).reshape(-1, size)
        core.descend(
            simd_level(),
            average.shape(*self._sizes),
            self.state,
            self._sparse,
            self._task.for_core(),
            batches[:steps],
            done,
            int(self._random.integers(2**32)),
            (design.rate * pace, design.dropout, _DAMPING, _DECAY),
        )
        scores = average.total(self._checked, *self._sizes, slice(1))
        return self._task.total_loss(scores, self.held)


def _descend(members: list[_Member], most: int, hopeless: float, pool: Executor) -> Array:
    """Advance the members together, and return their weights where the total loss was least.

    The rate falls over the second half of the steps, or else soon after the loss has stalled.
    """
    stopping, done = Stopping(_PATIENCE, sum(len(member.held) for member in members)), 0
    best, states = 0, [member.state.copy() for member in members]

    def advance(steps: int, pace: float) -> None:
        nonlocal done, best, states
        pace *= min(1, (done + 10) / _WARMING_STEPS, 2 * (1 - min(done + steps / 2, most) / most))
        jobs = [pool.submit(member.advance, done, steps, pace) for member in members]
        done += steps
        if stopping.is_best(sum(job.result() for job in jobs)):
            best, states = done, [member.state.copy() for member in members]

    while (
        done < most and not stopping.has_stalled and (done < most / 4 or stopping.least < hopeless)
    ):
        advance(min(max(10, done // 5), most - done, most // 12), 1)
    if done < most and stopping.least < hopeless:
        done, steps = best, max(5, best // 8)
        for member, state in zip(members, states, strict=True):
            member.state[:] = state
        for pace in _COOLING:
            advance(steps, pace)
    return np.array([state[3] for state in states])
