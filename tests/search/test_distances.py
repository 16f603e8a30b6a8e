"""The canonical distances against extended precision and SciPy."""

import math

import mpmath
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nearkin import Index


def all_distances(rows, queries, **options):
    distances, ids = Index(rows, **options).query(queries, len(rows))
    return np.take_along_axis(distances, np.argsort(ids), 1)


def true_minkowski(row, query, p, weights):
    gaps = [abs(mpmath.mpf(x) - mpmath.mpf(q)) for x, q in zip(row, query, strict=True)]
    if p == math.inf:
        return max(gap for gap, weight in zip(gaps, weights, strict=True) if weight)
    return mpmath.fsum(w * gap**p for gap, w in zip(gaps, weights, strict=True)) ** (
        1 / mpmath.mpf(p)
    )


@pytest.mark.parametrize("p", [0.5, 0.7, 1, 1.5, 2, 2.7, 3, 17, 64, 100, 1e6, math.inf])
@pytest.mark.parametrize("scale", [1, 1e-300, 1e-150, 1e-20, 1e20, 1e150, 1e300])
def test_minkowski_is_within_a_few_units_in_the_last_place(p, scale):
    rng = np.random.default_rng(0)
    for columns, weighted in [(1, False), (3, True), (9, False), (26, True)]:
        rows, queries = rng.normal(size=(2, 3, columns)) * scale
        weights = np.r_[rng.random(columns - 1) * 9, 0] if weighted else np.ones(columns)
        found = all_distances(
            rows, queries, p=p, metric_params={"w": weights if weighted else None}
        )
        with mpmath.workprec(200):
            for (i, j), distance in np.ndenumerate(found):
                true = true_minkowski(rows[j], queries[i], p, weights)
                assert abs(distance - true) <= (columns + 4) / min(p, 1) * math.ulp(distance)


@pytest.mark.parametrize("scale", [1, 1e-300, 1e-100, 1e100, 1e300])
def test_cosine_is_within_its_documented_absolute_error(scale):
    rows, queries = np.random.default_rng(0).normal(size=(2, 5, 20))
    rows *= scale
    with mpmath.workprec(200):
        for (i, j), distance in np.ndenumerate(all_distances(rows, queries, metric="cosine")):
            x, q = rows[j].tolist(), queries[i].tolist()
            true = 1 - mpmath.fdot(x, q) / mpmath.sqrt(mpmath.fdot(x, x) * mpmath.fdot(q, q))
            assert abs(distance - true) <= (20 + 3) * 2.0**-52


@pytest.mark.parametrize(
    ("metric", "p"),
    [("euclidean", 2), ("sqeuclidean", 2), ("cityblock", 2), ("chebyshev", 2), ("cosine", 2)]
    + [("minkowski", p) for p in (0.5, 1.5, 3)],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_distances_agree_with_scipy(metric, p, dtype):
    rng = np.random.default_rng(1)
    rows, queries = (rng.random((40, 19)) * 255).astype(dtype), rng.random((7, 19)) * 255
    expected = cdist(
        queries, rows.astype(float), metric, **({"p": p} if metric == "minkowski" else {})
    )
    np.testing.assert_allclose(
        all_distances(rows, queries, metric=metric, p=p), expected, rtol=1e-13
    )


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, math.inf])
def test_weights_mean_what_they_do_in_scipy(p):
    rows, queries = np.random.default_rng(2).normal(size=(2, 12, 4))
    w = [0, 0.5, 2, 7]
    found = all_distances(rows, queries, p=p, metric_params={"w": w})
    np.testing.assert_allclose(found, cdist(queries, rows, "minkowski", p=p, w=w), rtol=1e-14)


@pytest.mark.parametrize("p", [1.5, 3, 4, 7])
def test_a_whole_difference_in_one_column_comes_back_whole(p):
    rows = np.arange(1.0, 101)[:, None] ** 2
    assert all_distances(rows, [[0]], p=p).tolist() == rows.T.tolist()


def test_cosine_puts_zero_rows_and_rows_with_no_common_column_at_exactly_one():
    found = all_distances([[0, 0], [0, 3.3], [-2.2, 0]], [[0.7, 0], [0, 0]], metric="cosine")
    assert found.tolist() == [[1, 1, 2], [1, 1, 1]]


@pytest.mark.parametrize("scale", [1, 1e-160, 1e-100, 1e150])
def test_the_inner_product_is_within_its_documented_error(scale):
    rows, queries = np.random.default_rng(0).normal(size=(2, 5, 21)) * scale
    found = all_distances(rows, queries, metric="inner_product")
    with mpmath.workprec(200):
        for (i, j), distance in np.ndenumerate(found):
            size = mpmath.fdot(np.abs(rows[j]).tolist(), np.abs(queries[i]).tolist())
            error = abs(mpmath.fdot(rows[j].tolist(), queries[i].tolist()) + float(distance))
            assert error <= 22 * size * 2.0**-53 + 21 * math.ulp(0)


def test_an_inner_product_is_infinite_only_beyond_float64_and_never_minus_zero():
    big = 2.0**600
    rows = [[big, -big, 0], [big, 0, 0], [-big, 0, 0], [0, 0, 0], [2.0**424, -(2.0**423), 0]]
    found = all_distances(rows, [[big, big, 0]], metric="inner_product")
    assert found.tobytes() == np.array([0, -np.inf, np.inf, 0, -(2.0**1023)]).tobytes()


def test_under_the_inner_product_a_row_is_ranked_among_its_neighbours():
    index = Index([[1], [3]], "inner_product")
    distances, ids = index.query(k=2, include_self=True)
    assert (distances.tolist(), ids.tolist()) == ([[-3, -1], [-9, -3]], [[1, 0], [1, 0]])
    assert index.query_radius(None, -2, include_self=True, count_only=True).tolist() == [1, 2]
