"""`KernelDensity` against extended precision, numerical integrals and scikit-learn."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special
from sklearn import neighbors
from sklearn.utils.estimator_checks import check_estimator

import nearkin
from nearkin import KernelDensity

RNG = np.random.default_rng(0)
X, Q, WEIGHTS = RNG.normal(size=(3000, 3)), RNG.normal(size=(60, 3)) * 1.5, RNG.random(3000)

SHAPES = {
    "gaussian": lambda u: mpmath.exp(-(u**2) / 2),
    "exponential": lambda u: mpmath.exp(-u),
    "tophat": lambda u: int(u < 1),
    "epanechnikov": lambda u: max(1 - u**2, 0),
    "linear": lambda u: max(1 - u, 0),
    "cosine": lambda u: mpmath.cospi(u / 2) * (u < 1),
}


@pytest.fixture(params=SHAPES)
def kernel(request):
    return request.param


@pytest.mark.parametrize("weights", [None, WEIGHTS[:80], 10.0 ** (600 * WEIGHTS[:80] - 300)])
@pytest.mark.parametrize("h", [0.003, 0.7])
def test_the_density_is_that_of_extended_precision(kernel, weights, h):
    rows, queries = X[:80, :1], np.r_[X[:4, :1] + h / 3, [[40.0], [-1e5]]]
    model = KernelDensity(kernel=kernel, bandwidth=h).fit(rows, sample_weight=weights)
    shares = [1] * 80 if weights is None else list(map(mpmath.mpf, weights))
    with mpmath.workdps(30):
        whole = 2 * h * mpmath.quad(SHAPES[kernel], [0, 1, 9, mpmath.inf]) * mpmath.fsum(shares)
        sums = (
            mpmath.fdot(shares, (SHAPES[kernel](abs(q - mpmath.mpf(x)) / h) for x in rows[:, 0]))
            for q in map(mpmath.mpf, queries[:, 0])
        )
        expected = [float(mpmath.log(total / whole)) for total in sums]
    huge = weights is not None and weights.max() > 1  # Their logarithms are rounded.
    assert_allclose(model.score_samples(queries), expected, 2e-15, 3e-13 if huge else 4e-15)


@pytest.mark.parametrize("m", [1, 2, 4, 9])
def test_the_density_integrates_to_one(kernel, m):
    model = KernelDensity(kernel=kernel, bandwidth=0.5).fit(np.zeros((1, m)))
    sphere = 2 * np.pi ** (m / 2) / special.gamma(m / 2)

    def shells(radii):
        return (
            sphere * radii ** (m - 1) * np.exp(model.score_samples(np.outer(radii, np.eye(m)[0])))
        )

    parts = (integrate.fixed_quad(shells, *ends, n=60)[0] for ends in ((0, 0.5), (0.5, 30)))
    assert sum(parts) == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra"])
def test_scikit_learn_agrees(kernel, metric):
    ours, theirs = (
        home.KernelDensity(kernel=kernel, bandwidth=0.9, metric=metric).fit(X, None, WEIGHTS)
        for home in (nearkin, neighbors)
    )
    assert_allclose(np.exp(ours.score_samples(Q)), np.exp(theirs.score_samples(Q)), 1e-9, 1e-13)


@pytest.mark.parametrize("metric", ["euclidean", "haversine"])
def test_the_bits_depend_on_no_setting(kernel, metric, monkeypatch):
    rows, queries, found = X[:, :2] / 4, Q[:, :2] / 4, set()
    for level, algorithm, n_jobs in [
        ("", "auto", 1),
        ("", "auto", 7),
        ("", "kd_tree", 3),
        ("portable", "ball_tree", 2),
    ]:
        monkeypatch.setenv("NEARKIN_SIMD", level)
        model = KernelDensity(
            kernel=kernel, bandwidth=0.05, metric=metric, algorithm=algorithm, n_jobs=n_jobs
        ).fit(rows, sample_weight=WEIGHTS)
        one_by_one = np.hstack([model.score_samples(q[None]) for q in queries])
        found |= {model.score_samples(queries).tobytes(), one_by_one.tobytes()}
    assert len(found) == 1


def test_rows_of_no_weight_are_as_good_as_absent(kernel):
    weights = WEIGHTS * (WEIGHTS > 0.95)
    model = KernelDensity(kernel=kernel)
    found = model.fit(X, sample_weight=weights).score_samples(Q)
    expected = model.fit(X[weights > 0], sample_weight=weights[weights > 0]).score_samples(Q)
    assert_allclose(found, expected, rtol=1e-15)


def test_a_density_too_small_for_its_logarithm_is_minus_infinity():
    model = KernelDensity(bandwidth=1e-100).fit([[0.0], [1.0]])
    assert model.score_samples([[1e100], [-1.7e308]]).tolist() == [-np.inf] * 2


def test_a_tree_sums_its_weighted_kernels():
    ours, theirs = (home.KDTree(X, sample_weight=WEIGHTS) for home in (nearkin, neighbors))
    expected = theirs.kernel_density(Q / 2, 1, rtol=0).reshape(6, 10)
    assert_allclose(ours.kernel_density(Q.reshape(6, 10, 3) / 2, 1), expected)


@pytest.mark.parametrize("kernel", ["gaussian", "tophat"])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_seed_draws_the_rows_that_scikit_learn_does(kernel, weights):
    ours, theirs = (
        home.KernelDensity(kernel=kernel, bandwidth="silverman").fit(X, sample_weight=weights)
        for home in (nearkin, neighbors)
    )
    assert_allclose(ours.sample(50, 1), theirs.sample(50, 1), atol=1e-14)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    check_estimator(KernelDensity())


@pytest.mark.parametrize(
    "options",
    [{"bandwidth": 0}, {"bandwidth": "wide"}, {"kernel": "box"}, {"metric": "inner_product"}],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=repr(*options)):
        KernelDensity(**options).fit(X)
