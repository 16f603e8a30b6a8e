"""The inner product ranks neighbours, but is no distance to weigh them by."""

import pytest

from nearkin import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    LocalOutlierFactor,
    RadiusNeighborsRegressor,
)

X, Y = [[1, 0], [5, 0], [0, 2], [-3, 0]], [10, 20, 30, 40]


def test_uniform_and_given_weights_use_the_largest_products():
    options = {"n_neighbors": 2, "metric": "inner_product"}
    assert KNeighborsRegressor(**options).fit(X, Y).predict([[1, 0]]) == 15
    weighted = KNeighborsRegressor(weights=lambda distances: -distances, **options)
    assert weighted.fit(X, Y).predict([[1, 0]]) == pytest.approx((5 * 20 + 10) / 6)
    within = RadiusNeighborsRegressor(radius=-2, metric="inner_product")
    assert within.fit(X, Y).predict([[1, 1]]) == 25


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(1, weights="distance"),
        KNeighborsRegressor(1, weights="gaussian"),
        RadiusNeighborsRegressor(weights="triangular"),
        LocalOutlierFactor(2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_what_needs_a_true_distance_refuses_it(estimator):
    with pytest.raises(ValueError, match="needs distances that start at 0"):
        estimator.set_params(metric="inner_product").fit(X, Y)


@pytest.mark.parametrize("kind", [KNeighborsRegressor, RadiusNeighborsRegressor])
def test_weights_that_are_set_after_fitting_are_refused_too(kind):
    fitted = kind(2, metric="inner_product").fit(X, Y)
    with pytest.raises(ValueError, match="needs distances that start at 0"):
        fitted.set_params(weights="distance").predict([[1, 0]])
