"""The core's part of a learned distance, against NumPy in float64."""

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.spatial.distance import cdist
from scipy.special import softmax

import nearkin._core as core

N_ROWS, N_TERMS, N_QUERIES = 45, 11, 20
RANDOM = np.random.default_rng(0)
MATRIX = random_array((N_ROWS, N_TERMS), density=0.5, format="csr", dtype=np.float32, rng=RANDOM)
TERMS = MATRIX.indptr.astype(np.int64), MATRIX.indices.astype(np.int32), MATRIX.data
MAP = RANDOM.normal(0, 0.3, (N_TERMS, core.LEARNED_AXES)).astype(np.float32)
GROUPS = RANDOM.integers(8, size=N_ROWS).astype(np.int32)
ROWS = RANDOM.permutation(N_ROWS)


def loss(matrix, targets, classes, periods, first_candidate):
    points, y, groups = (MATRIX.toarray() @ matrix)[ROWS], targets[ROWS], GROUPS[ROWS]
    own = groups[:N_QUERIES, None]
    allowed = (groups < own if periods else groups != own) & (np.arange(N_ROWS) >= first_candidate)
    distances = np.sqrt(cdist(points[:N_QUERIES], points, "sqeuclidean") + 1e-4)
    shares = softmax(np.where(allowed, -distances, -1e9), axis=1)
    if classes:
        losses = -np.log((shares * (y == y[:N_QUERIES, None])).sum(axis=1) + 0.01)
    else:
        losses = (shares @ y - y[:N_QUERIES]) ** 2
    return losses[allowed.any(axis=1)].sum()


@pytest.mark.parametrize("level", core.SIMD_LEVELS)
def test_a_point_is_its_terms_added_in_order(level):
    expected = np.zeros((N_ROWS, core.LEARNED_AXES), np.float32)
    for column, line in zip(MATRIX.toarray().T, MAP, strict=True):
        expected += column[:, None] * line
    points = np.empty_like(expected)
    core.project(level, TERMS, MAP, points)
    np.testing.assert_array_equal(points, expected)


@pytest.mark.parametrize("level", core.SIMD_LEVELS)
@pytest.mark.parametrize("periods", [False, True])
@pytest.mark.parametrize("classes", [False, True])
def test_the_loss_and_its_gradient(level, classes, periods):
    targets = (RANDOM.integers(3, size=N_ROWS) if classes else RANDOM.normal(size=N_ROWS)).astype(
        "f"
    )
    learner = core.Learner(level, TERMS, N_TERMS, targets, GROUPS, classes, periods)
    exact = MAP.astype(np.float64)
    expected = loss(exact, targets, classes, periods, N_QUERIES)
    assert learner.loss(MAP, ROWS, N_QUERIES) == pytest.approx(expected, rel=1e-4)

    state = np.zeros((4, *MAP.shape), np.float32)
    state[0] = MAP
    learner.descend(state, ROWS[None], N_QUERIES, 0, 0, 0.01, 0, 0, 0)
    gradient = state[1]  # The first moment, after one step.
    np.testing.assert_allclose(state[0], MAP - 0.01 * np.sign(gradient), atol=1e-5)
    for direction in RANDOM.normal(0, 1e-6, (4, *MAP.shape)):
        ahead, behind = (loss(exact + s * direction, targets, classes, periods, 0) for s in (1, -1))
        slope = (ahead - behind) / 2 / N_QUERIES
        assert (gradient * direction).sum() == pytest.approx(slope, rel=2e-3, abs=1e-10)


def test_rows_and_terms_that_are_not_there_are_refused():
    level, targets = core.SIMD_LEVELS[0], np.zeros(N_ROWS, np.float32)
    with pytest.raises(ValueError, match="no such"):
        core.Learner(level, TERMS, N_TERMS - 1, targets, GROUPS, True, False)
    learner = core.Learner(level, TERMS, N_TERMS, targets, GROUPS, True, False)
    with pytest.raises(ValueError, match="bad batch"):
        learner.loss(MAP, ROWS + 1, N_QUERIES)


@pytest.mark.parametrize("level", core.SIMD_LEVELS)
@pytest.mark.parametrize("scale", [0.1, 1, 30])
def test_the_share_of_a_rows_own_class_and_its_pulls(level, scale):
    random, width, first = np.random.default_rng(1), 48, 7
    points, classes = random.normal(0, scale, (N_ROWS, 3)), random.integers(3, size=N_ROWS)
    squares = cdist(points, points, "sqeuclidean") + np.diag(np.full(N_ROWS, np.inf))
    shares = softmax(-squares, axis=1)[first:]
    agrees = classes == classes[first:, None]
    own = (shares * agrees).sum(axis=1, keepdims=True)
    pulls = 2 * shares * (agrees - own)

    padding = 0, width - N_ROWS
    norms = np.pad((points**2).sum(axis=1), padding, constant_values=np.inf)
    pairs, sums = np.pad(points[first:] @ points.T, ((0, 0), padding)), np.zeros(width)
    loss = core.class_share_loss(level, norms, np.pad(classes * 1.0, padding), first, pairs, sums)
    assert loss == pytest.approx(-own.sum(), rel=1e-12)
    np.testing.assert_allclose(pairs, np.pad(pulls, ((0, 0), padding)), atol=1e-11)
    np.testing.assert_allclose(sums, np.pad(pulls.sum(axis=0), padding), atol=1e-11)
    with pytest.raises(ValueError, match="shapes differ"):
        core.class_share_loss(level, norms, norms, first + 4, pairs, sums)
