import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_array_equal
from sklearn import model_selection as reference
from sklearn.dummy import DummyClassifier

from nearkin import model_selection
from nearkin.model_selection import KFold, StratifiedKFold, train_test_split

FOLDS = ["KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"]
HOLDOUTS = ["ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"]
SIZES = [{}, {"test_size": 0.3}, {"train_size": 9}, {"train_size": 0.5, "test_size": 4}]
SPLITTERS = [
    *[(name, {"n_splits": 4}) for name in FOLDS],
    *[(name, {"n_splits": 3, "shuffle": True, "random_state": 1}) for name in FOLDS],
    *[(name, {"random_state": 2, **sizes}) for name in HOLDOUTS for sizes in SIZES],
    ("RepeatedKFold", {"n_repeats": 2, "random_state": 3}),
    ("RepeatedStratifiedKFold", {"n_repeats": 2, "random_state": 4}),
    ("TimeSeriesSplit", {}),
    ("TimeSeriesSplit", {"n_splits": 3, "gap": 4, "max_train_size": 20}),
    ("TimeSeriesSplit", {"n_splits": 2, "gap": 1, "test_size": 29}),
    ("LeaveOneOut", {}),
    ("LeaveOneGroupOut", {}),
]


@pytest.mark.parametrize(("name", "options"), SPLITTERS)
def test_splits_are_those_of_scikit_learn(name, options):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        n_rows = 60 + 3 * seed
        X = np.zeros((n_rows, 1))
        y = rng.permutation(np.resize(list("bacb" if seed % 2 else "cab"), n_rows))
        groups = rng.integers(20 + 9 * seed, size=n_rows) / 2 if "Group" in name else None
        ours, theirs = (getattr(module, name)(**options) for module in (model_selection, reference))
        assert ours.get_n_splits(X, y, groups) == theirs.get_n_splits(X, y, groups)
        for found, expected in zip(
            ours.split(X, y, groups), theirs.split(X, y, groups), strict=True
        ):
            assert_array_equal(found[0], expected[0])
            assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize("sizes", SIZES)
def test_train_test_split_is_that_of_scikit_learn(sizes):
    X, y = np.arange(82).reshape(41, 2), np.arange(41) % 3
    both = np.c_[y % 2, y // 2]
    for options in ({"shuffle": False}, {}, {"stratify": y}, {"stratify": both}):
        found = train_test_split(X, y, random_state=0, **sizes, **options)
        expected = reference.train_test_split(X, y, random_state=0, **sizes, **options)
        for ours, theirs in zip(found, expected, strict=True):
            assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    "make",
    [
        lambda v: pd.DataFrame({"a": v}, index=v[::-1]),
        lambda v: pd.Series(v, index=v[::-1]),
        lambda v: pl.DataFrame({"a": v}),
        lambda v: pa.table({"a": v}),
        lambda v: scipy.sparse.csr_array(np.c_[v]),
        pl.Series,
        list,
    ],
)
def test_containers_keep_their_kind_and_split_by_position(make):
    values = np.arange(8)
    _, expected, _, found = train_test_split(values, make(values), random_state=0)
    assert type(found) is type(make(values))
    assert_array_equal(np.ravel(found.toarray() if hasattr(found, "nnz") else found), expected)


def test_scikit_learn_routes_groups_to_the_splitter():
    X, y, groups = np.zeros((6, 1)), [0, 0, 0, 0, 1, 1], [1, 1, 2, 2, 3, 3]
    cv = model_selection.LeaveOneGroupOut()
    with sklearn.config_context(enable_metadata_routing=True):
        scores = reference.cross_val_score(
            DummyClassifier(), X, y, cv=cv, params={"groups": groups}
        )
    assert_array_equal(scores, [1, 1, 0])


def test_a_class_smaller_than_the_folds_warns():
    with pytest.warns(UserWarning, match="only 1 rows"):
        assert len(list(StratifiedKFold(3).split(range(7), [0] * 6 + [1]))) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KFold(1), "at least 2"),
        (lambda: KFold(random_state=0), "shuffle=True"),
        (lambda: KFold(5).split(range(3)), "more than the 3 sample"),
        (lambda: KFold(2).split(range(3), [0, 1]), "X has 3, y has 2"),
        (lambda: StratifiedKFold(2).split(range(3)), "Pass y"),
        (lambda: StratifiedKFold(2).split(range(3), [0.5, 1, 2]), "continuous"),
        (lambda: StratifiedKFold(2).split(range(3), [0, 1, 2]), "largest class"),
        (lambda: model_selection.GroupKFold(2).split(range(3)), "Pass groups"),
        (lambda: model_selection.GroupKFold(3).split(range(3), groups=[1, 1, 2]), "2 groups"),
        (lambda: model_selection.GroupKFold(2).split(range(2), groups=[1, np.nan]), "row 1"),
        (lambda: model_selection.LeaveOneOut().split([1]), "at least 2 rows"),
        (lambda: train_test_split(range(4), range(5)), "array 1 has 5"),
        (lambda: train_test_split(range(4), test_size=4), "ask for 0 and 4"),
        (lambda: train_test_split(range(4), test_size=1.5), "test_size"),
        (lambda: train_test_split(range(4), test_size=0.6, train_size=0.6), "must fit"),
        (lambda: train_test_split(range(4), stratify=[0, 0, 1, 0]), "class of row 2"),
        (lambda: train_test_split(range(4), stratify=[0, 0, 1, 1]), "all 2 classes"),
        (lambda: train_test_split(range(4), stratify=[0] * 4, shuffle=False), "shuffle=True"),
    ],
)
def test_impossible_splits_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("options", [{"n_splits": 10}, {"test_size": 2}, {"gap": 5}])
def test_too_short_a_series_is_refused_as_by_scikit_learn(options):
    for module in model_selection, reference:
        with pytest.raises(ValueError, match=r"too few|Too many|Cannot have"):
            list(module.TimeSeriesSplit(**options).split(np.zeros(10)))
