"""Fit maps from terms to points, so that near rows predict each other.

In a random batch, each row is predicted from the others with weights of exp(-distance), and the
map follows the gradient of the loss: neighbourhood components analysis. Several maps are fitted,
each without some rows, and all stop when their loss on those rows stops falling.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.search._machine import simd_level
from nearkin.spaces import Sparse, Terms

_AXES = core.LEARNED_AXES
_BATCH = 496  # Rows per step, of which the first few are predicted from the others.
_QUERIES = 192
# The rate starts low, as small tables are learned in a few dozen steps, and rises for the others.
_FIRST_RATE, _RATE_PER_STEP, _LAST_RATE = 0.005, 0.0001, 0.04
_DROPOUT = 0.05
_DAMPING = 0.3
_DECAY = 0.03
_FIRST_SCALE = 6.0
_FIRST_NOISE = 0.05
_STEPS, _STEPS_FOR_MANY, _MANY_ROWS = 640, 2400, 10_000
_FEW_ROWS, _MOST_STARTS, _STRAIGHT_GAIN = 1800, 3, 0.04
_CHECKED_ROWS = 300
_CHECKED_CANDIDATES = 1500
_TOLERANCE = 0.003
_PATIENCE = 3  # Checks with no gain. Each comes after a sixth more steps.


class Task(NamedTuple):
    """What to predict. No row is predicted from its own group or, if ``periods``, a later one."""

    targets: Array
    groups: Array
    classes: bool
    periods: bool


class _Member:
    """One map, with the rows that it learns from and those that it is checked on."""

    def __init__(
        self, learner: core.Learner, is_linear: Array, split: tuple[Array, Array], seed: list[int]
    ) -> None:
        self._learner, self._random = learner, np.random.default_rng(seed)
        self._training, held = split
        self._n_checked = min(len(held), _CHECKED_ROWS)
        self._checked = np.r_[held[:_CHECKED_ROWS], self._training[:_CHECKED_CANDIDATES]]
        self._state = np.zeros((4, len(is_linear), _AXES), np.float32)
        self._state[0] = self._state[3] = _first_map(is_linear, self._random)

    @property
    def map(self) -> Array:
        """The average of the last few steps' maps, which is steadier than the last."""
        return np.array(self._state[3])

    def advance(self, done: int, steps: int) -> float:
        """Take some steps, and return the loss on the rows that are held out."""
        size = min(_BATCH, len(self._training))
        per_round = len(self._training) // size
        rounds = (self._random.permutation(self._training) for _ in range(-(-steps // per_round)))
        batches = np.concatenate([rows[: per_round * size] for rows in rounds]).reshape(-1, size)
        seed = int(self._random.integers(2**32))
        settings = min(_FIRST_RATE + done * _RATE_PER_STEP, _LAST_RATE), _DROPOUT, _DAMPING, _DECAY
        self._learner.descend(
            self._state, batches[:steps], min(_QUERIES, size), done, seed, *settings
        )
        return self._learner.loss(self._state[3], self._checked, self._n_checked)


def _first_map(is_linear: Array, random: np.random.Generator) -> Array:
    """Return a map that keeps plain distances as well as so few axes can, and a little noise."""
    first: Array = random.normal(0, _FIRST_NOISE / np.sqrt(len(is_linear)), (len(is_linear), _AXES))
    if n := int(is_linear.sum()):
        frame = np.linalg.qr(random.normal(size=(max(n, _AXES), min(n, _AXES))))[0]
        first[is_linear] += (
            (frame if n >= _AXES else frame.T) * _FIRST_SCALE / np.sqrt(min(n, _AXES))
        )
    return first


def fit_maps(
    terms: Terms,
    sparse: Sparse,
    task: Task,
    splits: list[tuple[Array, Array]],
    seed: int,
    pool: Executor,
) -> list[Array]:
    """Return one or more rounds of maps, each with a map for every split."""
    is_linear, n_rows = terms.is_linear, len(task.targets)

    def fit(used: Array, starts: range) -> tuple[list[Array], float]:
        targets, groups = task.targets.astype(np.float32), task.groups.astype(np.int32)
        learner = core.Learner(
            simd_level(),
            sparse.only(used),
            len(used),
            targets,
            groups,
            task.classes,
            task.periods,
        )
        members = [
            _Member(learner, is_linear, split, [seed, start * len(splits) + i])
            for start in starts
            for i, split in enumerate(splits)
        ]
        maps, loss = _descend(members, _STEPS if n_rows < _MANY_ROWS else _STEPS_FOR_MANY, pool)
        return [each * used[:, None] for each in maps], loss

    used = np.ones_like(is_linear)
    maps, loss = fit(used, range(1))
    if n_rows > _FEW_ROWS:
        return maps
    # On few rows, ramps may overfit before a smooth mix of the columns has been found.
    if is_linear.any() and not is_linear.all():
        straight, straight_loss = fit(is_linear, range(1))
        if straight_loss < (1 - _STRAIGHT_GAIN) * loss:
            used, maps = is_linear, straight
    # Such maps also vary most with their start, and cost least.
    n_starts = min(_FEW_ROWS // n_rows, _MOST_STARTS)
    return maps + (fit(used, range(1, n_starts))[0] if n_starts > 1 else [])


def _descend(members: list[_Member], most: int, pool: Executor) -> tuple[list[Array], float]:
    """Advance the members together, and return their maps where the total loss was least."""
    maps: list[Array] = []
    least, done, n_worse = np.inf, 0, 0
    while done < most and n_worse < _PATIENCE:
        steps = min(max(5, done // 6), most - done)
        loss = sum(
            pool.map(_Member.advance, members, [done] * len(members), [steps] * len(members))
        )
        done, n_worse = done + steps, 0 if loss < least - _TOLERANCE * abs(loss) else n_worse + 1
        if loss < least or not maps:
            least, maps = loss, [member.map for member in members]
    return maps, least
