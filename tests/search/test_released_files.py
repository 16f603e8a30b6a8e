"""What release 0.1 saved or pickled opens, and answers as it did. No fixture is ever made again."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import Index

FIXTURES = Path(__file__).with_name("fixtures")


def released():
    """Return, by name, an index or a tree, some queries, and the distances and ids that it gave."""
    return pickle.loads((FIXTURES / "released-0.1.pickle").read_bytes())


@pytest.mark.parametrize("name", list(released()))
def test_a_pickle_answers_as_it_did(name):
    index, queries, distances, ids = released()[name]
    found = index.query(queries, 4)
    assert_array_equal(found[1], ids)
    # These use the C library's pow or trigonometry, which differ between machines.
    assert_allclose(found[0], distances, rtol=1e-14 * (name in ("haversine", "float32 tree")))


@pytest.mark.parametrize("name", [name for name in released() if "changed" in name])
def test_a_pickle_keeps_its_ids_and_takes_more_rows(name):
    index, queries, *_ = released()[name]
    assert index.ids.tolist() == [0, 2, 3, 4, *range(6, 12)]
    assert index.add(queries).tolist() == [12, 13]


def test_a_file_of_format_1_opens():
    index = Index.load(FIXTURES / "index-format-1.kin")
    assert (index.ids.tolist(), index.rows.dtype, index.p) == ([0, 2, 3], np.float32, 1)
    distances, ids = index.query([[0, 0]], 3)
    assert (distances.tolist(), ids.tolist()) == ([[0, 14, 21]], [[0, 2, 3]])
    assert index.add([[1, 1]]).tolist() == [5]


def test_a_file_of_sparse_rows_in_format_1_opens():
    index = Index.load(FIXTURES / "sparse-format-1.kin")
    assert (index.metric, index.ids.tolist()) == ("manhattan", [0, 2])
    assert index.rows.toarray().tolist() == [[0, 3, 0, 4], [1, 0, 0, 0]]


@pytest.mark.parametrize("mmap", [False, True])
def test_a_file_of_format_2_opens(mmap):
    index = Index.load(FIXTURES / "index-format-2.kin", mmap=mmap)
    distances, ids = index.query([[1, 1]], 2)
    assert (distances.tolist(), ids.tolist()) == ([[-7, -3]], [[-5, 40]])
    assert (index.add([[0.1, 1]]).tolist(), index.rows.dtype) == ([91], np.float16)
