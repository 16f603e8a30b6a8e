"""What the first release pickled loads, and answers as it did.

Those pickles name private modules and attributes, so renaming either needs a migration.
`public-classes-1.pickle.xz` holds `examples`, as that release pickled them, and
the fixtures numbered 2 and 3 hold `later_examples` and `spatial_examples`. Running this file writes
a fixture that is missing. None is ever regenerated.
"""

import importlib
import inspect
import lzma
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin import distributed, metrics, preprocessing, spatial, textbook
from nearkin import model_selection as selection

ROW = np.arange(24)
X = np.c_[ROW * 7 % 24, ROW * 5 % 13] / 4 + 1
Q = X[:6] + 0.25
CODES = ROW % 3
METHODS = (
    *("predict", "predict_proba", "decision_function", "score_samples"),
    *("kneighbors", "radius_neighbors_graph", "transform", "inverse_transform"),
)


def examples():
    """Yield a fitted or built example of each public class."""
    words, outputs = np.array(list("abc"))[CODES], np.c_[CODES, ROW % 2]
    gaps = np.where(X[3] == X, np.nan, X)
    yield nearkin.KNeighborsClassifier(4, tie_break="nearest", class_weight="balanced").fit(
        X, words
    )
    yield nearkin.KNeighborsClassifier(weights="gaussian").fit(X, outputs)
    yield nearkin.KNeighborsRegressor(weights="distance").fit(X, ROW / 3)
    yield nearkin.KNeighborsRegressor(p=1).fit(X, outputs)
    yield nearkin.RadiusNeighborsClassifier(outlier_label="a", class_weight={"b": 2}).fit(X, words)
    yield nearkin.RadiusNeighborsRegressor(2, weights="triangular").fit(X, ROW)
    yield nearkin.NearestNeighbors().fit(X)
    yield nearkin.KNeighborsTransformer().fit(X)
    yield nearkin.RadiusNeighborsTransformer().fit(X)
    yield nearkin.LocalOutlierFactor(4, novelty=True).fit(X)
    yield nearkin.KNNImputer(add_indicator=True).fit(gaps)
    yield preprocessing.SimpleImputer(add_indicator=True).fit(gaps)
    yield preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=4).fit(X)
    yield preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1).fit(X)
    yield preprocessing.QuantileTransformer(n_quantiles=8).fit(X)
    for name in preprocessing.__all__:
        if not name.endswith(("Encoder", "Imputer", "QuantileTransformer")):
            yield getattr(preprocessing, name)().fit(X)
    yield distributed.StandardScaler().fit(X)
    yield distributed.MinMaxScaler().fit(X)
    pipeline = nearkin.make_pipeline(preprocessing.StandardScaler(), nearkin.KNeighborsClassifier())
    yield pipeline.fit(X, CODES)
    grid = {"kneighborsclassifier__n_neighbors": [1, 3]}
    for scoring in None, "accuracy", "f1_macro", "roc_auc_ovr", "neg_mean_absolute_error":
        search = selection.GridSearchCV(pipeline, grid, cv=selection.KFold(2), scoring=scoring)
        yield search.fit(X, CODES)
    several = {"scoring": ["recall_micro", "roc_auc_ovo_weighted"], "refit": "recall_micro"}
    yield selection.GridSearchCV(pipeline, grid, cv=2, **several).fit(X, CODES)
    for name in selection.__all__:
        if name.startswith("Leave"):
            yield getattr(selection, name)()
        elif name.startswith("Repeated"):
            yield getattr(selection, name)(n_splits=2, n_repeats=2, random_state=0)
        elif name.endswith("Fold"):
            yield getattr(selection, name)(2, shuffle=True, random_state=0)
        elif name.endswith("Split"):
            yield getattr(selection, name)(2, test_size=0.25, random_state=0)
    tree = textbook.KDTree(X)
    tree.nearest(Q[0], trace := [])
    yield from (tree, tree.root, trace[0])
    yield textbook.KNNClassify(3).fit(X, words)
    yield nearkin.NotFittedError("Not fitted.")
    yield metrics.UndefinedMetricWarning("Undefined.")


def later_examples():
    """Yield a fitted example of each class and kind of state that the first release lacked."""
    weights = ROW % 5 / 2
    yield nearkin.KNeighborsClassifier(class_weight="balanced").fit(X, CODES, weights)
    yield nearkin.KNeighborsRegressor(metric="seuclidean").fit(X, ROW / 3, weights)
    yield nearkin.RadiusNeighborsClassifier(outlier_label="most_frequent").fit(X, CODES, weights)
    yield nearkin.RadiusNeighborsRegressor(2).fit(X, ROW, weights)
    yield nearkin.NearestCentroid(shrink_threshold=0.01, priors=[0.5, 0.3, 0.2]).fit(X, CODES)
    yield nearkin.NeighborhoodComponentsAnalysis(1).fit(X, CODES)


def spatial_examples():
    yield spatial.KDTree(X)
    yield spatial.cKDTree(X, boxsize=[7, 0])
    yield nearkin.KernelDensity(bandwidth="scott").fit(X, sample_weight=ROW % 5)


def answers(thing):
    """Return, as a list of arrays, what an object says when it is used."""
    kind = type(thing).__name__
    if hasattr(thing, "get_n_splits"):
        return [rows for split in thing.split(X, CODES, ROW // 4) for rows in split]
    if isinstance(thing, spatial.cKDTree):
        return [*thing.query(Q, 3), thing.query_pairs(2, output_type="ndarray")]
    if kind == "KDTree":
        return [np.array(repr(thing.nearest(Q[0])))]
    if kind == "KNNClassify":
        return [np.array(thing.predict_y(Q))]
    if not hasattr(thing, "fit"):
        return [np.array(repr(thing))]
    queries = np.where(Q[1] == Q, np.nan, Q) if kind.endswith("Imputer") else Q
    methods = METHODS[:-1] if kind.endswith(("Encoder", "Imputer")) else METHODS
    found = [getattr(thing, method)(queries) for method in methods if hasattr(thing, method)]
    if kind == "GridSearchCV":
        scorers = thing.scorer_.values() if thing.multimetric_ else [thing.scorer_]
        found += [thing.score(X, CODES), *(scorer(thing, X, CODES) for scorer in scorers)]
    if hasattr(thing, "partial_fit"):
        targets = [thing.predict(Q)] if hasattr(thing, "predict") else []
        thing.partial_fit(Q, *targets)
        found.append(thing.predict(X) if targets else thing.transform(X))
    return [each.toarray() if hasattr(each, "toarray") else as_array(each) for each in found]


def as_array(answer):
    return np.hstack(answer) if isinstance(answer, list) else np.asarray(answer)


SAVED = []
for number, made in enumerate((examples, later_examples, spatial_examples), 1):
    fixture = Path(__file__).with_name(f"public-classes-{number}.pickle.xz")
    if __name__ == "__main__" and not fixture.exists():
        saved = [(type(each).__name__, pickle.dumps(each), answers(each)) for each in made()]
        fixture.write_bytes(lzma.compress(pickle.dumps(saved)))
    SAVED += pickle.loads(lzma.decompress(fixture.read_bytes()))


@pytest.mark.parametrize(("name", "pickled", "expected"), SAVED, ids=[each[0] for each in SAVED])
def test_a_released_pickle_answers_as_it_did_and_can_be_pickled_again(name, pickled, expected):
    for thing in pickle.loads(pickled), pickle.loads(pickle.dumps(pickle.loads(pickled))):
        assert type(thing).__name__ == name
        assert expected
        for found, wanted in zip(answers(thing), expected, strict=True):
            if wanted.dtype.kind == "f":  # NumPy's exp and log differ between processors.
                assert_allclose(found, wanted, rtol=1e-13, atol=1e-15, strict=True)
            else:
                assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(
    "package",
    [
        "estimators",
        "preprocessing",
        "model_selection",
        "metrics",
        "distributed",
        "spatial",
        "search",
    ],
)
def test_a_new_pickle_names_the_public_path_and_the_source_is_found(package):
    module = importlib.import_module(f"nearkin.{package}")
    for name in module.__all__:
        thing, path = getattr(module, name), f"nearkin.{package}"
        path = "nearkin" if name in nearkin.__all__ and getattr(nearkin, name) is thing else path
        assert re.search(rf"^(class|def) {name}\b", inspect.getsource(thing), re.MULTILINE)
        if not isinstance(thing, type):
            assert f"{path}\n{name}\n".encode() in pickle.dumps(thing, 2)


def test_an_instance_is_pickled_under_its_public_path():
    for thing in [nearkin.Index(X), *(pickle.loads(each[1]) for each in SAVED)]:
        kind = type(thing)
        if not isinstance(thing, Exception) and not kind.__module__.startswith("nearkin.textbook"):
            assert f"{kind.__module__}\n{kind.__name__}\n".encode() not in pickle.dumps(thing, 2)


def test_a_pipeline_pickled_by_the_first_release_predicts():
    model = pickle.loads(Path(__file__).with_name("pipeline-1.pickle").read_bytes())
    assert model.predict([[1, 12], [7, 75]]).tolist() == ["a", "b"]
