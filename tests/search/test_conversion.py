"""A frame's columns are matched by name, and digits that float64 can't hold are heard of."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from nearkin import BallTree, Index, KDTree

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.random.default_rng(0).random((20, 3))
LARGE = 1_700_000_000_000_000_000  # float64 holds it, and then only every 256th number


@pytest.fixture(params=["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def frame(request):
    module, maker = request.param.split(".")
    return getattr(pytest.importorskip(module), maker)


@pytest.fixture
def named(frame):
    return lambda rows, names: frame(dict(zip(names, rows.T, strict=True)))


@pytest.mark.parametrize("make", [Index, KDTree, BallTree])
def test_queries_are_matched_by_name(make, named):
    index, turned = make(named(ROWS, "abc")), named(ROWS[:, [1, 2, 0]], "bca")
    for copy in (index, pickle.loads(pickle.dumps(index))):
        assert_array_equal(copy.query(turned, 3), make(ROWS).query(ROWS, 3))
        assert (copy.query_radius(turned, 0, count_only=True) == 1).all()


def test_added_rows_are_matched_by_name_after_saving(named, tmp_path):
    index = Index(named(ROWS[:10], "abc"))
    index.remove(0)
    index.save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    index.add(named(ROWS[10:, ::-1], "cba"))
    assert_array_equal(index.rows, ROWS[1:])


def test_without_a_shared_name_columns_go_by_position(named):
    expected = Index(ROWS).query(ROWS)
    assert_array_equal(Index(named(ROWS, "abc")).query(ROWS), expected)
    assert_array_equal(Index(named(ROWS, "abc")).query(named(ROWS, "xyz")), expected)
    assert_array_equal(Index(ROWS).query(named(ROWS, "cba")), expected)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("axc", "'x' where the index has 'b'"),
        ("xac", "'x', 'a' where the index has 'a', 'b'"),
        ("ab", "nothing where the index has 'c'"),
    ],
)
def test_columns_with_only_some_of_the_names_are_refused(named, names, message):
    index = Index(named(ROWS, "abc"))
    for call in (index.query, index.add):
        with pytest.raises(ValueError, match=message):
            call(named(ROWS[:, : len(names)], names))


def test_labels_that_are_numbers_are_positions_and_repeated_names_are_not_guessed_at():
    frame = pytest.importorskip("pandas").DataFrame
    index = Index(frame(ROWS, columns=[2, 1, 0]))
    assert_array_equal(index.query(frame(ROWS)), Index(ROWS).query(ROWS))
    index = Index(frame(ROWS, columns=["a", "a", 0]))
    assert not index.query(frame(ROWS, columns=["a", "a", 0]), 1)[0].any()
    with pytest.raises(ValueError, match="each once"):
        index.query(frame(ROWS, columns=["a", 0, "a"]))


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        lambda rows: -np.array(rows),
        lambda rows: np.array(rows, np.uint64),
        lambda rows: np.array(rows, object),
        lambda rows: [[0.5, np.int64(row[1])] for row in rows],
        lambda rows: sparse.csr_array(np.array(rows)),
    ],
)
def test_whole_numbers_that_lose_digits_get_a_warning(form):
    index = Index(form([[1, LARGE], [2, LARGE + 256]]))
    for name, call in [("X", Index), ("Q", lambda Q: index.query(Q, 1)), ("rows", index.add)]:
        with pytest.warns(UserWarning, match=f"{name} loses digits at row 1, column 1") as heard:
            call(form([[1, LARGE], [2, LARGE + 100]]))
        assert [warning.filename for warning in heard] == [__file__]


def test_a_frame_of_mixed_types_that_loses_digits_gets_a_warning(frame):
    Index(frame({"x": [0.5, 1e300], "time": [LARGE, LARGE + 256]}))
    with pytest.warns(UserWarning, match="X loses digits at row 1, column 1"):
        Index(frame({"x": [0.5, 1.5], "time": [LARGE, LARGE + 100]}))


@pytest.mark.skipif(np.finfo(np.longdouble).nmant == 52, reason="long double is float64")
def test_long_doubles_that_lose_digits_get_a_warning():
    rows = np.ones((2, 2), np.longdouble)
    Index(rows)
    with pytest.warns(UserWarning, match="X loses digits at row 0, column 0"):
        Index(rows / 3)
