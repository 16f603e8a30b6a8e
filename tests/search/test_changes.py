"""Adding, removing, masking and saving: always the answers of a fresh index on the same rows."""

import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index
from nearkin.base._archive import read_archive, write_archive


def assert_as_fresh(rng, index, rows, ids, n_ids, options):
    mask = rng.random(n_ids) < 0.6 if rng.random() < 0.5 else None
    searched = np.ones(len(ids), bool) if mask is None else mask[ids]
    fresh, fresh_ids = Index(rows[searched], **options), ids[searched]
    queries, by_rank = np.round(rng.normal(size=(7, 3)) * 2), bool(rng.integers(2))
    found = index.query_radius_flat(queries, 1.5, mask=mask, sort_results=by_rank)
    distances, positions, offsets = fresh.query_radius_flat(queries, 1.5, sort_results=by_rank)
    for got, expected in zip(found, (distances, fresh_ids[positions], offsets), strict=True):
        assert_array_equal(got, expected)
    assert_array_equal(
        index.query_radius(queries, 1.5, count_only=True, mask=mask), np.diff(offsets)
    )
    if k := min(len(fresh), 9):
        distances, positions = fresh.query(queries, k)
        assert_array_equal(index.query(queries, k, mask=mask), (distances, fresh_ids[positions]))
    if len(ids) > 3:
        distances, positions = Index(rows, **options).query(k=3)
        assert_array_equal(index.query(k=3), (distances, ids[positions]))


@pytest.mark.parametrize("seed", range(12))
def test_any_history_answers_as_a_fresh_index(seed, tmp_path):
    rng = np.random.default_rng(seed)
    options = {"algorithm": ["auto", "kd_tree", "ball_tree", "brute"][seed % 4]}
    options |= [{"p": 2}, {"metric": "cosine"}, {"p": np.inf, "metric_params": {"w": [1, 0, 2]}}][
        seed % 3
    ]
    rows, ids, n_ids = np.empty((0, 3), np.float32), np.empty(0, int), 0
    index = Index(rows, **options)
    for _ in range(30):
        step = rng.choice(["add", "remove", "save", "pickle"], p=[0.5, 0.3, 0.1, 0.1])
        if step == "add":
            new = np.round(rng.normal(size=(rng.choice([0, 1, 5, 200]), 3)) * 2, rng.integers(2))
            new = new.astype(rng.choice(["float32", "float64"]))
            assert_array_equal(index.add(new), range(n_ids, n_ids + len(new)))
            rows, ids = np.r_[rows, new], np.r_[ids, n_ids + np.arange(len(new))]
            n_ids += len(new)
        elif step == "remove":
            gone = rng.random(len(ids)) < rng.choice([0.05, 0.3, 0.7, 1])
            index.remove(rng.permutation(ids[gone]))
            rows, ids = rows[~gone], ids[~gone]
        elif step == "save":
            index.save(tmp_path / "index.kin")
            index = Index.load(tmp_path / "index.kin")
        else:
            index = pickle.loads(pickle.dumps(index))
        assert_array_equal(index.ids, ids)
        assert_array_equal(index.rows, rows)
        assert_as_fresh(rng, index, rows, ids, n_ids, options)


@pytest.mark.parametrize("bad", [1, 4, -1])
def test_removing_an_unknown_id_removes_nothing(bad):
    index = Index(np.eye(4))
    index.remove(1)
    with pytest.raises(ValueError, match=f"no row with id {bad}"):
        index.remove([0, bad])
    assert index.ids.tolist() == [0, 2, 3]


def test_another_thread_sees_whole_changes():
    index, done = Index(np.zeros((10, 2))), threading.Event()

    def change():
        for _ in range(150):
            index.remove(index.add(np.zeros((20, 2)))[:10])
        done.set()

    writer = threading.Thread(target=change)
    writer.start()
    sizes = {len(index.query_radius([[0, 0]], 1)[1][0])}
    while not done.is_set():
        sizes.add(len(index.query_radius([[0, 0]], 1)[1][0]))
    writer.join()
    assert {size % 10 for size in sizes} == {0}
    assert len(index) == 1510


@pytest.mark.parametrize(
    "spoil",
    [
        lambda manifest, arrays: arrays.update(ids=np.array([2, 0, 3])),
        lambda manifest, arrays: arrays.update(rows=np.full((3, 4), np.nan)),
        lambda manifest, arrays: arrays.pop("rows"),
        lambda manifest, arrays: manifest.update(next_id=2),
        lambda manifest, arrays: manifest.update(p=-1),
        lambda manifest, arrays: manifest.update(columns=["a"]),
    ],
)
def test_a_file_that_describes_no_index_is_refused(spoil, tmp_path):
    index, path = Index(np.eye(4)), tmp_path / "index.kin"
    index.remove(1)
    index.save(path)
    manifest, arrays = read_archive(path, "index")
    spoil(manifest, arrays)
    write_archive(path, "index", manifest, arrays)
    with pytest.raises(ValueError, match="doesn't hold a valid index"):
        Index.load(path)
