"""`train` inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from nearkin import NotFittedError, TableClassifier, TableRegressor, train

PINS = {"k": 5, "p": 2, "weights": "uniform", "scaler": "standard", "select": False, "folds": 2}


def test_they_predict_as_train_does(penguins):
    table = penguins.dropna(subset="body_mass_g")
    old, new = table[::2], table[1::2]
    for kind, target in (TableClassifier, "species"), (TableRegressor, "body_mass_g"):
        fitted = kind(**PINS, drop="year").fit(old.drop(columns=target), old[target])
        expected = train(old, target, **PINS, drop="year").predict(new)["prediction"]
        for each in fitted, pickle.loads(pickle.dumps(fitted)):
            np.testing.assert_array_equal(each.predict(new.drop(columns=target)), expected)
        assert fitted.n_features_in_ == len(fitted.feature_names_in_) == 7
        with pytest.raises(NotFittedError):
            clone(fitted).predict(new)
    assert is_classifier(TableClassifier())
    assert is_regressor(TableRegressor())


@pytest.mark.parametrize(
    "labels",
    [(False, True), (10, 9), (1.0, 2.0), ("NA", "none"), ("a", "A"), ("10", "9"), (-999, 1)],
)
def test_labels_come_back_as_they_were(blobs, labels):
    table = blobs(80, gap=12)
    X, y = table[["a", "b"]], np.where(table.y == "yes", *labels)
    fitted = TableClassifier(**PINS, keep=["a", "b"]).fit(X[:60], y[:60])
    np.testing.assert_array_equal(fitted.classes_, np.unique(y), strict=True)
    np.testing.assert_array_equal(fitted.predict(X[60:]), y[60:], strict=True)
    np.testing.assert_array_equal(fitted.classes_[fitted.predict_proba(X[60:]).argmax(1)], y[60:])


def test_in_scikit_learns_tools(sales):
    table = sales(200).assign(noise=np.random.default_rng(1).choice(["x", "y"], 200))
    X, y = table.drop(columns=["price", "sold"]), table.price
    pipeline = make_pipeline(FunctionTransformer(), TableRegressor(**PINS))
    assert cross_val_score(pipeline, X, y, cv=2).min() > 0.7
    dear = y > y.median()
    assert cross_val_score(TableClassifier(**PINS), X, dear, cv=2, scoring="roc_auc").min() > 0.9
    search = GridSearchCV(TableRegressor(**PINS), {"k": [3, 30]}, cv=2).fit(X[:150], y[:150])
    assert search.best_params_ == {"k": 3}
    found = permutation_importance(search, X[150:], y[150:], n_repeats=2, random_state=0)
    importance = pd.Series(found.importances_mean, X.columns)
    assert set(importance.nlargest(2).index) == {"area", "district"}
    assert importance.sale_id == 0


def test_arrays(blobs):
    table = blobs(100, gap=4)
    X, y = table[["a", "b"]].to_numpy(), table.y.tolist()
    pipeline = make_pipeline(StandardScaler(), TableClassifier(**PINS)).fit(X[:70], y[:70])
    assert pipeline.score(X[70:], y[70:]) > 0.85
    numbered = TableClassifier(**PINS).fit(pd.DataFrame(X[:70]), y[:70])
    assert numbered.predict(X[70:].tolist()).tolist() == pipeline.predict(X[70:]).tolist()
    with pytest.raises(ValueError, match="X has 1 features"):
        pipeline[-1].predict(X[:, :1])
    with pytest.raises(ValueError, match=r"inconsistent|same"):
        TableRegressor().fit(X, [1, 2])
    with pytest.raises(ValueError, match="NaN"):
        TableRegressor().fit(X, np.full(100, np.nan))
