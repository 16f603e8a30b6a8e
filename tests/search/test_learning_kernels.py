"""The core's part of a learned distance, against NumPy in float64."""

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax

import nearkin._core as core

N_ROWS, N_TERMS, WIDTH, OUTPUTS = 45, 11, 112, 16
RANDOM = np.random.default_rng(0)
MATRIX = random_array((N_ROWS, N_TERMS), density=0.5, format="csr", dtype=np.float32, rng=RANDOM)
TERMS = MATRIX.indptr.astype(np.int64), MATRIX.indices.astype(np.int32), MATRIX.data
SHAPE, LAYERS = (N_TERMS, WIDTH, 2, OUTPUTS), [(N_TERMS, WIDTH), (WIDTH, WIDTH), (WIDTH, OUTPUTS)]
WEIGHTS = np.concatenate([RANDOM.normal(0, 2 / a**0.5, (1 + a) * b) for a, b in LAYERS], dtype="f")
LOSSES = [("squared", 1), ("poisson", 1), ("log", 1), ("log", 3), ("log", 5)]


def outputs(weights):
    values = MATRIX.toarray()
    for layer, (below, units) in enumerate(LAYERS):
        values = values * np.clip(values / 2 + 0.5, 0, 1) if layer else values
        own, weights = np.split(weights, [(1 + below) * units])
        values = own[:units] + values @ own[units:].reshape(below, units)
    return values


def losses(scores, y, name):
    if name != "log":
        own = scores[:, 0]
        return (own - y) ** 2 / 2 if name == "squared" else np.exp(own) - y * own
    scores = np.c_[0 * scores, scores] if scores.shape[1] == 1 else scores
    return -log_softmax(scores, axis=1)[np.arange(len(y)), y.astype(int)]


def targets(name, n_scores, n=N_ROWS):
    codes = np.random.default_rng(1).integers(max(2, n_scores), size=n)
    return (codes + (name != "log") * np.arange(n) % 3 / 2).astype(np.float32)


@pytest.mark.parametrize("level", core.SIMD_LEVELS)
def test_a_point_is_its_terms_added_in_order(level):
    matrix, expected = (
        WEIGHTS[: N_TERMS * WIDTH].reshape(N_TERMS, -1),
        np.zeros((N_ROWS, WIDTH), "f"),
    )
    for column, line in zip(MATRIX.toarray().T, matrix, strict=True):
        expected += column[:, None] * line
    points = np.empty_like(expected)
    core.project(level, TERMS, matrix, points)
    np.testing.assert_array_equal(points, expected)


def test_networks_add_up_to_the_same_bits_at_every_level():
    weights = np.array([WEIGHTS, WEIGHTS[::-1] / 2])
    sums = np.zeros((len(core.SIMD_LEVELS), N_ROWS, OUTPUTS), np.float32)
    for level, own in zip(core.SIMD_LEVELS, sums, strict=True):
        core.run_networks(level, SHAPE, weights, TERMS, own)
        np.testing.assert_array_equal(own, sums[0])
    np.testing.assert_allclose(sums[0], sum(map(outputs, weights.astype(float))), atol=1e-4)


@pytest.mark.parametrize("level", core.SIMD_LEVELS)
@pytest.mark.parametrize(("name", "n_scores"), LOSSES)
def test_a_step_follows_the_gradient(level, name, n_scores):
    y, rows, start = targets(name, n_scores), np.arange(N_ROWS)[::-2], WEIGHTS / 2
    state = np.array([start, *np.zeros((3, len(start)))], np.float32)
    core.descend(level, SHAPE, state, TERMS, (y, n_scores, name), rows[None], 0, 0, (0.01, 0, 0, 0))
    gradient = state[1]  # The first moment, after one step.
    moved = abs(gradient) > 1e-6
    np.testing.assert_allclose(
        state[0, moved], (start - 0.01 * np.sign(gradient))[moved], atol=1e-5
    )
    for direction in np.random.default_rng(2).normal(0, 1e-7, (4, len(start))):
        ahead, behind = (
            losses(outputs(start + sign * direction)[:, :n_scores], y, name)[rows].sum()
            for sign in (1, -1)
        )
        assert gradient @ direction == pytest.approx((ahead - behind) / 2, rel=2e-3, abs=1e-10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": (N_TERMS, WIDTH, 3, OUTPUTS)}, "bad network"),
        ({"terms": (TERMS[0], TERMS[1] + 1, TERMS[2])}, "no such"),
        ({"batches": np.array([[N_ROWS]])}, "bad batch"),
        ({"targets": (targets("log", 4), 3, "log")}, "no such class"),
    ],
)
def test_rows_terms_and_classes_that_are_not_there_are_refused(change, message):
    usual = {"shape": SHAPE, "terms": TERMS, "targets": (targets("log", 3), 3, "log")}
    usual |= {"state": np.tile(WEIGHTS, (4, 1)), "batches": np.array([[0]]), "steps_done": 0}
    with pytest.raises(ValueError, match=message):
        core.descend(core.SIMD_LEVELS[0], **usual | change, seed=0, settings=(0.01, 0, 0, 0))


NUMBERS = RANDOM.uniform(-1, 1, (1500, 3)).astype(np.float32)
EDGES = (
    np.r_[-0.9, np.linspace(-0.8, 1, 600), -2, -0.5, 0, 0.5].astype("f"),
    np.array([0, 601, 605, 605]),
)


def boosted(y, n_scores, name, n_trees, leaves):
    """The last third of the rows is left out. The second column has levels."""
    bins, scores = np.empty(NUMBERS.shape, np.uint16), np.zeros((1500, n_scores), np.float32)
    core.bin_columns(EDGES, NUMBERS, bins)
    booster = core.Booster(
        bins, np.arange(3) == 1, (y[:1000].astype("f"), n_scores, name), scores, 0
    )
    booster.add_trees(n_trees, 0.5, leaves, 1)
    nodes, starts, values, _ = map(np.frombuffer, booster.trees(), "Hqff")
    return bins, scores, (nodes.reshape(-1, 4), starts, values.reshape(-1, n_scores))


@pytest.mark.parametrize(("name", "n_scores"), LOSSES)
def test_trees_learn_thresholds_levels_and_blanks_and_are_applied_as_they_were_grown(
    name, n_scores
):
    a, b, _ = NUMBERS.T
    y = (((a > 0.3) | (a < -0.9)) + (1 + (a > -0.4)) * ((b > -0.5) & (b < 0))) % max(2, n_scores)
    bins, scores, (nodes, starts, leaves) = boosted(y, n_scores, name, 43, 12)
    np.testing.assert_array_equal(bins[:, 0], np.searchsorted(EDGES[0][:601], a))
    first, last = (losses(each, y, name)[1000:].mean() for each in (0 * scores, scores))
    floor = y[1000:].mean() * (name == "poisson")
    assert last - floor < 0.15 * (first - floor)

    expected, n_leaves = np.zeros_like(scores), 0
    for tree in np.split(nodes.astype(int), starts[1:-1]):
        at = np.zeros(len(bins), int)
        for _ in range(len(tree)):
            column, low, span, child = tree[at].T
            at = child + ((bins[np.arange(len(bins)), column] - low) % 2**16 > span)
        expected += leaves[n_leaves + tree[at, 1]]
        n_leaves += (len(tree) + 1) // 2
    sums, forest = np.zeros_like(scores), core.Forest(EDGES, (nodes, starts, leaves))
    for begin, end in (0, 11), (11, 43):
        forest.add_leaves(NUMBERS, begin, end, sums)
    np.testing.assert_array_equal(sums, expected)
    np.testing.assert_array_equal(scores, expected)


def test_a_leaf_takes_a_penalised_newton_step():
    y = 1 + 4.0 * (NUMBERS[:, 1] > 0)
    _, scores, _ = boosted(y, 1, "squared", 1, 2)
    for value in 1, 5:
        n = np.count_nonzero(y[:1000] == value)
        np.testing.assert_allclose(scores[y == value], 0.5 * value * n / (n + 1), rtol=1e-5)


@pytest.mark.parametrize(
    ("node", "field", "value"), [(0, 0, 3), (0, 3, 0), (0, 3, 2), (1, 1, 2), (1, 3, 2)]
)
def test_a_tree_that_leads_nowhere_is_refused(node, field, value):
    nodes, *others = boosted(NUMBERS[:, 0], 1, "squared", 1, 2)[2]
    nodes = nodes.copy()
    nodes[node, field] = value
    with pytest.raises(ValueError, match="bad tree"):
        core.Forest(EDGES, (nodes, *others))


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
