"""The estimators inside scikit-learn's own machinery."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn import neighbors
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.manifold import TSNE, Isomap
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

from nearkin import estimators

X, y = make_blobs(90, n_features=3, cluster_std=4, random_state=0)
ALL = [getattr(estimators, name)() for name in estimators.__all__ if name[0].isupper()]
ALL.append(estimators.LocalOutlierFactor(novelty=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ALL, ids=repr)
def test_scikit_learns_checks_pass(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 30
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if isinstance(estimator, estimators.RadiusNeighborsClassifier):
        # Their queries have no row within the radius, which is an error with or without weights.
        for kind in "dense", "sparse":
            name = f"check_sample_weight_equivalence_on_{kind}_data"
            assert "No neighbors found" in str(failed.pop(name))
            labelled = type(estimator)(outlier_label="most_frequent")
            getattr(estimator_checks, name)(type(estimator).__name__, labelled)
    assert failed == {}
    # These are run on scikit-learn's own estimators, but are not part of check_estimator.
    checks = ["check_dataframe_column_names_consistency"]
    if hasattr(estimator, "transform"):
        checks += [
            "check_get_feature_names_out_error",
            "check_transformer_get_feature_names_out",
            "check_transformer_get_feature_names_out_pandas",
            "check_set_output_transform",
            "check_set_output_transform_pandas",
            "check_set_output_transform_polars",
            "check_global_output_transform_pandas",
        ]
    for check in checks:
        getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def searched(library):
    pipeline = make_pipeline(StandardScaler(), library.KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": [1, 6], "kneighborsclassifier__p": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="roc_auc_ovr").fit(X, y)
    return search.cv_results_["mean_test_score"]


def bagged_classes(library):
    bag = BaggingClassifier(library.KNeighborsClassifier(), 3, max_features=2, random_state=0)
    return bag.fit(X, y).predict_proba(X + 0.1)


def bagged_numbers(library):
    return BaggingRegressor(library.KNeighborsRegressor(), 3, random_state=0).fit(X, y).predict(X)


def calibrated(library):
    return CalibratedClassifierCV(library.KNeighborsClassifier(), cv=3).fit(X, y).predict_proba(X)


def in_worker_processes(library):
    return cross_val_score(library.KNeighborsRegressor(), X, y, cv=2, n_jobs=2)


def on_precomputed_folds(library):
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    return cross_val_score(library.KNeighborsClassifier(metric="precomputed"), distances, y, cv=3)


def routed(library):
    with sklearn.config_context(enable_metadata_routing=True):
        model = library.KNeighborsClassifier().set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        return cross_val_score(pipeline, X, y, cv=3, params={"sample_weight": np.arange(90)})


def clustered(library):
    graph = library.RadiusNeighborsTransformer(radius=3)
    return make_pipeline(graph, DBSCAN(3, min_samples=3, metric="precomputed")).fit_predict(X)


def unrolled(library):
    isomap = Isomap(n_neighbors=10, metric="precomputed")
    return make_pipeline(library.KNeighborsTransformer(n_neighbors=10), isomap).fit(X).transform(-X)


def embedded(library):
    tsne = TSNE(metric="precomputed", init="random", perplexity=3, max_iter=250, random_state=0)
    return make_pipeline(library.KNeighborsTransformer(n_neighbors=11), tsne).fit_transform(X[:20])


@pytest.mark.filterwarnings("ignore:Support for sample_weight has recently been added")
@pytest.mark.parametrize(
    "use",
    [
        searched,
        bagged_classes,
        bagged_numbers,
        calibrated,
        in_worker_processes,
        on_precomputed_folds,
        routed,
        clustered,
        unrolled,
        embedded,
    ],
)
def test_changing_the_import_changes_no_result(use):
    with threadpool_limits(1):  # On a busy machine, t-SNE's OpenMP threads spin for seconds.
        np.testing.assert_allclose(use(estimators), use(neighbors), rtol=1e-6, atol=1e-9)


def test_a_pickled_estimator_goes_on_learning():
    model = pickle.loads(pickle.dumps(estimators.KNeighborsClassifier().fit(X[:50], y[:50])))
    expected = estimators.KNeighborsClassifier().fit(X, y).predict_proba(-X)
    assert np.array_equal(model.partial_fit(X[50:], y[50:]).predict_proba(-X), expected)


def test_graphs_follow_scikit_learns_choice_of_sparse_type():
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(estimators.kneighbors_graph(X, 2)).__name__ == "csr_array"
