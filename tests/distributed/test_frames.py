"""Rows meet their own targets and predictions, whatever Dask has done to their order."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearkin import distributed, estimators, preprocessing
from nearkin.distributed import KNeighborsRegressor, NearestNeighbors, StandardScaler

pytestmark = pytest.mark.usefixtures("threads")

RNG = np.random.default_rng(0)
N = 240
TABLE = pd.DataFrame({"a": RNG.permutation(N) * 1.0, "b": RNG.random(N), "key": np.arange(N) % 7})
TABLE["y"] = TABLE["a"]  # So that a row shows which target is its own.
COLUMNS = ["a", "b"]


@pytest.fixture(autouse=True)
def quick_shuffles(request):
    """Dask's default way to shuffle is slow on tiny frames, so only the plain cases use it."""
    plain = request.node.name.endswith(("[sort]", "[join]"))
    with dask.config.set({"dataframe.shuffle.method": "p2p" if plain else "tasks"}):
        yield


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number in range(4):  # Each file's index starts again at 0, so it can't pair the rows.
        TABLE[number * 60 : number * 60 + 60].to_parquet(folder / f"{number}.parquet", index=False)
    return dd.read_parquet(folder)


UNORDERED = {
    "sort": lambda f: f.sort_values("key"),
    "sort, filter, repartition": lambda f: (
        f.sort_values("key", ignore_index=True).query("b > 0.2").repartition(npartitions=2)
    ),
    "set_index": lambda f: f.set_index("key"),
    "shuffle": lambda f: f.shuffle("key", ignore_index=True),
    "join": lambda f: f.merge(dd.from_pandas(pd.DataFrame({"key": range(7)}), 2), broadcast=False),
}
ORDERED = {
    "distinct sort": lambda f: f.sort_values(["key", "b"]),
    "distinct index": lambda f: f.set_index("b", drop=False),
    "filter, repartition": lambda f: f[f.b > f.b.mean()].repartition(npartitions=3),
    "sample": lambda f: f.sample(frac=0.5),
    "persisted": lambda f: f.sort_values("key").persist(),
}


def assert_paired(model):
    """A row's nearest training row has the target that it has in its first column."""
    found = model.predict(
        TABLE[COLUMNS] if hasattr(model, "feature_names_in_") else TABLE[COLUMNS].values
    )
    assert (found == TABLE["y"]).sum() == model.n_samples_fit_


@pytest.mark.parametrize("change", UNORDERED.values(), ids=UNORDERED)
def test_columns_of_one_unordered_frame_are_paired_and_no_order_is_promised(frame, change):
    f = change(frame)
    model = KNeighborsRegressor(1).fit(f[COLUMNS], f.y)
    assert_paired(model)
    assert model.score(f[COLUMNS], f.y, sample_weight=f.b) == 1
    with pytest.raises(ValueError, match="could not be matched to its rows"):
        model.predict(f[COLUMNS])


@pytest.mark.parametrize("change", ORDERED.values(), ids=ORDERED)
def test_a_fixed_order_is_kept_through_a_scaler_to_the_predictions(frame, change):
    f = change(frame)
    rows = StandardScaler().fit_transform(f[COLUMNS])
    predicted = KNeighborsRegressor(1).fit(rows, f.y).predict(rows)
    assert_array_equal(predicted.compute(), f.compute()["y"])


def test_a_function_that_shuffles_at_random_is_run_once_for_rows_and_targets(frame):
    f = frame.map_partitions(lambda part: part.sample(frac=1))
    assert_paired(KNeighborsRegressor(1).fit(f[COLUMNS], f.y))
    array = da.from_array(TABLE.to_numpy(), chunks=(60, 4))
    array = array.map_blocks(lambda part: np.random.default_rng().permutation(part), dtype=float)
    model = KNeighborsRegressor(1).fit(array[:, :2], array[:, 3])
    assert_paired(model)
    assert model.score(array[:, :2], array[:, 3]) == 1


def test_separate_sources_and_reordered_arrays_are_paired_by_position(frame):
    assert_paired(KNeighborsRegressor(1).fit(frame[COLUMNS], dd.from_pandas(TABLE.y, 4)))
    array = da.from_array(TABLE.to_numpy(), chunks=(60, 4))[order := RNG.permutation(N)]
    assert_paired(KNeighborsRegressor(1).fit(array[:, :2], TABLE.y[order]))


@pytest.mark.parametrize("method", ["p2p", "tasks", "disk"])
def test_rows_and_targets_that_are_shuffled_apart_are_refused(frame, method):
    model = KNeighborsRegressor(1)
    with dask.config.set({"dataframe.shuffle.method": method}):
        f = frame.shuffle("key")
        joined = UNORDERED["join"](frame)
        for X, y in [
            (f[COLUMNS].values, f.y.values),
            (f[COLUMNS].values, f.y),
            (joined[COLUMNS].values, joined.y.values),
            (f[COLUMNS], TABLE.y),
            (frame[COLUMNS], f.y),
            (frame[[*COLUMNS, "key"]].shuffle("key"), frame[["y", "key"]].shuffle("key").y),
            [frame[columns].sample(frac=0.5, random_state=0) for columns in (COLUMNS, "y")],
        ]:
            for call in model.fit, model.score:
                with pytest.raises(ValueError, match="X and y can't be paired"):
                    call(X, y)


def test_results_that_count_on_an_open_order_are_refused(frame):
    f = frame.shuffle("key")
    model, scaler = KNeighborsRegressor(1).fit(f[COLUMNS], f.y), StandardScaler().fit(f[COLUMNS])
    for call in [
        lambda: model.predict(None),
        lambda: model.kneighbors(TABLE[COLUMNS]),
        lambda: scaler.transform(f[COLUMNS]),
        lambda: NearestNeighbors().fit(f[COLUMNS]),
    ]:
        with pytest.raises(ValueError, match="could not be matched to its rows"):
            call()


def test_partitions_that_are_not_as_long_as_declared_are_refused():
    array = da.from_array(TABLE.to_numpy(), chunks=(60, 4)).map_blocks(lambda part: part[1:])
    with pytest.raises(ValueError, match="other lengths"):
        KNeighborsRegressor().fit(array, TABLE.y)


def test_parquet_through_a_scaler_to_a_classifier(tmp_path):
    frame = pd.DataFrame(RNG.integers(0, 9, (300, 3)) / 10, columns=list("abc")).assign(
        n=range(300), kind=["u", "v", "w"] * 100
    )
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    parts = dd.read_parquet(tmp_path)
    parts, frame = parts[parts.n >= 80], frame[frame.n >= 80]  # The first partition is now empty.
    results = []
    for table, scalers, models in (
        (parts, distributed, distributed),
        (frame, preprocessing, estimators),
    ):
        rows = scalers.StandardScaler().fit_transform(table[list("abcn")])
        scaled = models.KNeighborsClassifier().fit(rows, table["kind"])
        plain = models.KNeighborsClassifier().fit(table[list("abc")], table["kind"])
        results.append([scaled.predict(rows), plain.predict_proba(table[list("abc")])])
    for lazy, expected in zip(*results, strict=True):
        assert_array_equal(lazy.compute(), expected, strict=True)
