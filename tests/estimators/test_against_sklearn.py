"""The same results as scikit-learn's estimators, on data without ties."""

from copy import deepcopy

import numpy as np
import pytest
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.metrics import DistanceMetric

from nearkin import estimators as ours

rng = np.random.default_rng(0)
X, QUERIES = rng.random((80, 4)), rng.random((25, 4))
MATRIX = np.cov(rng.random((9, 4)).T)
TARGETS = {
    "Classifier": [rng.choice(list("abc"), 80), rng.integers(0, 3, (80, 2))],
    "Regressor": [rng.normal(size=80), rng.normal(size=(80, 1)), rng.normal(size=(80, 2))],
}
METRICS = [
    *({"p": p} for p in (1, 2, 3, 1.5, np.inf)),
    {"p": 3, "metric_params": {"w": np.array([1, 0.5, 2, 3])}},
    *({"metric": name} for name in ("euclidean", "l1", "cityblock", "chebyshev", "cosine")),
    *({"metric": name} for name in ("sqeuclidean", "correlation", "canberra", "braycurtis")),
    {"metric": "nan_euclidean"},
    {"metric": "seuclidean", "metric_params": {"V": MATRIX.diagonal().copy()}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(MATRIX)}},
    {"metric": lambda a, b, power: (abs(a - b) ** power).sum(), "metric_params": {"power": 1}},
]


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif sparse.issparse(theirs):
        assert ours.nnz == theirs.nnz
        assert_same(ours.toarray(), theirs.toarray())
    elif np.asarray(theirs).dtype.kind == "O":
        assert_same(list(ours), list(theirs))
    elif np.asarray(theirs).dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7, strict=True)
    else:
        assert np.array_equal(ours, theirs)


def compare(name, parameters, fit, *calls):
    # Copied, since scikit-learn's classifiers write into metric_params.
    pair = [getattr(library, name)(**deepcopy(parameters)).fit(*fit) for library in (ours, theirs)]
    for method, *arguments in calls:
        assert_same(*(getattr(model, method)(*arguments) for model in pair))
    for attribute in ("n_samples_fit_", "n_features_in_"):
        assert getattr(pair[0], attribute) == getattr(pair[1], attribute)
    if isinstance(pair[1].effective_metric_, str):
        assert pair[0].effective_metric_ == pair[1].effective_metric_
    return pair


def compare_all(parameters, rows, queries):
    """Hold every estimator to scikit-learn's under one distance."""
    nearest = theirs.NearestNeighbors(**parameters).fit(rows)
    # Wide enough that every query has a neighbour.
    radius = {"radius": 1.01 * nearest.kneighbors(queries)[0].max(), **parameters}
    calls = ("kneighbors", queries), ("kneighbors",), ("radius_neighbors", queries, None, 1, 1)
    compare("NearestNeighbors", radius, [rows], *calls)
    for prefix, options in (("K", parameters), ("Radius", radius)):
        compare(f"{prefix}NeighborsTransformer", options, [rows], ("transform", queries))
        for task, (y, *_) in TARGETS.items():
            weighted = {"weights": "distance", **options}
            compare(f"{prefix}Neighbors{task}", weighted, [rows, y], ("predict", queries))
    novel = {"novelty": True, **parameters}
    compare("LocalOutlierFactor", novel, [rows], ("score_samples", queries))


@pytest.mark.parametrize("parameters", METRICS, ids=lambda p: str(p.get("metric", p.get("p")))[:14])
def test_every_estimator_under_each_metric(parameters):
    compare_all(parameters, X, QUERIES)


def test_p_among_the_metrics_parameters_overrides_the_argument():
    with pytest.warns(SyntaxWarning, match="p is found in metric_params"):
        pair = compare(
            "NearestNeighbors", {"metric_params": {"p": 4}}, [X], ("kneighbors", QUERIES)
        )
    assert pair[0].effective_metric_params_ == pair[1].effective_metric_params_


@pytest.mark.parametrize(("p", "algorithm"), [(1, "kd_tree"), (3, "auto")])
def test_a_distance_metric_object_is_taken(p, algorithm):
    parameters = {"metric": DistanceMetric.get_metric("minkowski", p=p), "algorithm": algorithm}
    compare("KNeighborsRegressor", parameters, [X, TARGETS["Regressor"][0]], ("predict", QUERIES))


def test_every_estimator_on_the_sphere():
    compare_all({"metric": "haversine"}, X[:, :2], QUERIES[:, :2])


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
def test_every_estimator_on_sparse_rows(metric):
    rows = sparse.random_array((105, 30), density=0.4, rng=0, format="csr")
    compare_all({"metric": metric}, rows[:80], rows[80:])


@pytest.mark.parametrize("as_graph", [False, True])
def test_every_estimator_on_precomputed_distances(as_graph):
    graphs = theirs.KNeighborsTransformer(n_neighbors=40 if as_graph else 79).fit(X)
    rows, queries = graphs.transform(X), graphs.transform(QUERIES)
    if not as_graph:
        rows, queries = rows.toarray(), queries.toarray()
    compare_all({"metric": "precomputed"}, rows, queries)


@pytest.mark.parametrize(
    "weights", ["uniform", "distance", lambda d: 1 / (1 + d * d), lambda d: None]
)
@pytest.mark.parametrize("size", [{"n_neighbors": 4}, {"radius": 0.7}], ids=["K", "Radius"])
@pytest.mark.parametrize("task", TARGETS)
def test_predictions_for_each_weighting_and_shape_of_target(task, size, weights):
    name = f"{'Radius' if 'radius' in size else 'K'}Neighbors{task}"
    for y in TARGETS[task]:
        calls = [("predict", QUERIES), ("predict", None)]
        if task == "Classifier":
            calls.append(("predict_proba", QUERIES))
        if task == "Regressor" or y.ndim == 1:
            calls.append(("score", QUERIES, y[:25], np.arange(25)))
        compare(name, {"weights": weights, **size}, [X, y], *calls)


@pytest.mark.parametrize("outlier_label", ["most_frequent", "a"])
def test_outlier_labels(outlier_label):
    parameters = {"radius": 0.2, "outlier_label": outlier_label}
    calls = ("predict", QUERIES), ("predict_proba", QUERIES)
    compare("RadiusNeighborsClassifier", parameters, [X, TARGETS["Classifier"][0]], *calls)


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize(("name", "size"), [("kneighbors", 3), ("radius_neighbors", 0.4)])
def test_graph_functions(name, size, mode, include_self):
    functions = (getattr(library, f"{name}_graph") for library in (ours, theirs))
    assert_same(*(f(X, size, mode=mode, p=1, include_self=include_self) for f in functions))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
def test_graph_transformers(name, mode):
    compare(name, {"mode": mode}, [X], ("fit_transform", X), ("get_feature_names_out",))


@pytest.mark.parametrize("contamination", ["auto", 0.2])
def test_outlier_factors(contamination):
    rows = np.tan(3 * (X - 0.5))
    parameters = {"contamination": contamination, "n_neighbors": 7}
    pair = compare("LocalOutlierFactor", parameters, [rows], ("fit_predict", rows))
    assert_same(*(model.negative_outlier_factor_ for model in pair))
    assert pair[0].offset_ == pytest.approx(pair[1].offset_)
    calls = ("predict", 4 * QUERIES), ("decision_function", 4 * QUERIES)
    compare("LocalOutlierFactor", {"novelty": True, **parameters}, [rows], *calls)
