"""Weights and votes against exact arithmetic, one query at a time."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

from nearkin.estimators._voting import ClassWeights, Vote
from nearkin.estimators._weights import neighbor_weights


@pytest.mark.parametrize("tie_break", ["label", "nearest"])
@pytest.mark.parametrize("n_classes", [3, 10_000], ids=["tabled", "sorted"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("balanced", [False, True])
def test_the_winner_is_that_of_an_exact_count(tie_break, n_classes, weighted, balanced):
    rng = np.random.default_rng(0)
    codes = rng.choice([0, n_classes // 2, n_classes - 1], (300, 10))
    weights = rng.integers(1, 4, codes.shape) / 4 if weighted else None
    sizes = np.full(n_classes, 700)
    sizes[-1] = 300
    expected = []
    for row, neighbors in enumerate(codes.tolist()):
        votes = defaultdict(Fraction)
        for place, code in enumerate(neighbors):
            vote = Fraction(weights[row, place] if weighted else 1)
            votes[code] += vote / int(sizes[code]) if balanced else vote
        tied = [code for code in votes if votes[code] == max(votes.values())]
        expected.append(min(tied) if tie_break == "label" else tied[0])
    class_weights = ClassWeights(np.ones(n_classes), sizes) if balanced else None
    assert Vote(codes, weights, n_classes).winners(class_weights, tie_break).tolist() == expected


def test_one_vote_is_counted_again_under_other_class_weights():
    vote = Vote(np.array([[0, 0, 1]]), np.array([[2.0, 1, 1]]), 3)
    favour = ClassWeights(np.array([1.0, 10, 1]), np.array([1, 2, 1]))
    for _ in range(2):
        assert vote.winners().tolist() == [0]
        assert vote.shares().tolist() == [[3 / 4, 1 / 4, 0]]
        assert vote.neighbor_shares().tolist() == [[2 / 4, 1 / 4, 1 / 4]]
        assert vote.winners(favour).tolist() == [1]
        assert vote.shares(favour).tolist() == [[3 / 8, 5 / 8, 0]]
        assert vote.neighbor_shares(favour).tolist() == [[2 / 8, 1 / 8, 5 / 8]]


def test_electing_needs_no_table_of_all_classes():
    codes = np.tile([10**12 - 1, 5, 10**12 - 1], (1000, 1))
    assert (Vote(codes, None, 10**12).winners() == 10**12 - 1).all()


@pytest.mark.parametrize("k", [1, 7, 8, 9, 200])
@pytest.mark.parametrize("name", ["uniform", "distance", "triangular", "epanechnikov", "gaussian"])
def test_a_row_has_the_same_bits_alone_and_in_a_batch(k, name):
    rng = np.random.default_rng(k)
    distances = np.sort(rng.random((40, k + 3)), axis=1)
    distances[7, k // 2 + 1 :] = np.inf
    codes, values = rng.integers(0, 20, (40, k)), rng.normal(size=(40, k))

    def results(rows):
        weights = neighbor_weights(distances[rows], name, k)
        classes, numbers = Vote(codes[rows], weights, 20), Vote(values[rows], weights)
        return np.c_[
            classes.shares(), classes.neighbor_shares(), numbers.means(), numbers.spreads()
        ]

    alone = np.vstack([results(slice(row, row + 1)) for row in range(40)])
    assert results(slice(None)).tobytes() == alone.tobytes()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("triangular", [1, 0.75, 0.5]),
        ("epanechnikov", [1, 15 / 16, 0.75]),
        ("gaussian", [1, math.exp(-1 / 32), math.exp(-1 / 8)]),
    ],
)
def test_kernels_are_scaled_by_the_next_neighbor_or_else_uniform(name, expected):
    distances = np.array(
        [[0, 1, 2, 4, 99], [3, 3, 3, 3, 99], [0, 0, 0, 0, 9], [0, 1, 2, np.inf, np.inf]]
    )
    weights = neighbor_weights(distances, name, 3)
    np.testing.assert_allclose(weights[0], expected, rtol=1e-15)
    assert (weights[1:] == 1).all()
    assert neighbor_weights(distances[:, :3], name, 3) is None


@pytest.mark.parametrize("scale", [5e-324, 1.0, 1e300])
def test_inverse_distances_hold_at_any_scale(scale):
    weights = neighbor_weights(np.array([[1, 2, 4]]) * scale, "distance", 3)
    assert weights.tolist() == [[1, 0.5, 0.25]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (np.zeros_like, "zero weights"),
        (np.negative, "returned -1.0 for the distance 1.0"),
        (lambda d: d * np.nan, "returned nan"),
        (np.ravel, "shape"),
    ],
)
def test_unusable_weights_from_a_function_are_refused(function, message):
    with pytest.raises(ValueError, match=message):
        neighbor_weights(np.array([[1.0, 2.0]]), function, 2)


def test_infinite_weights_from_a_function_take_the_whole_vote():
    with np.errstate(divide="ignore"):
        weights = neighbor_weights(np.array([[0.0, 2], [1, 2]]), lambda d: 1 / d, 2)
    assert weights.tolist() == [[1, 0], [1, 0.5]]


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_the_spread_holds_at_any_scale_and_is_zero_for_equal_targets(scale):
    values = np.array([[1, 3, 3], [0.1, 0.1, 0.1]]) * scale
    weights = np.array([[2.0, 1, 1], [1, 1, 1]])
    np.testing.assert_allclose(Vote(values, weights).spreads(), [scale, 0], rtol=1e-15)
