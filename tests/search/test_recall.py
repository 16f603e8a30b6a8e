"""A stated recall is kept, as a table of all distances shows."""

import contextlib
import io
import pickle
import signal
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from nearkin import Index
from nearkin.base._archive import read_archive, write_archive
from nearkin.search import Filter
from nearkin.search._planner import _approximate, _graph, planner_of
from nearkin.search._planner._calibration import Calibration
from nearkin.search._planner._graph import Graph
from nearkin.search._planner._likeness import Spread

RNG = np.random.default_rng(0)
ROWS, QUERIES = np.split(RNG.normal(size=(2100, 20)) @ RNG.normal(size=(20, 48)), [1500])
FAR = 3 * RNG.normal(size=(600, 48)) + 6
FEW = ROWS[:700]


@pytest.fixture
def cheap(monkeypatch):
    """Price the graph as it would compare on many more rows."""
    cost = Graph.cost
    monkeypatch.setattr(Graph, "cost", lambda *given: cost(*given) / 200)
    monkeypatch.setattr(Graph, "build_cost", lambda graph: 100.0 * graph.n)


@pytest.fixture
def builds(monkeypatch):
    """Return a list that gets the size of each graph that is built, and not just restored."""
    sizes, build = [], Graph.build

    def noted(graph, threads=1, edges=None):
        sizes.extend([graph.n] * (edges is None))
        return build(graph, threads, edges)

    monkeypatch.setattr(Graph, "build", noted)
    return sizes


def recall_of(found, table):
    """The table has infinity for each row that a query may not have."""
    distances, ids = found
    true = np.sort(table, axis=1)[:, : ids.shape[1]]
    assert_array_equal(ids < 0, np.isinf(true))
    listed = np.where(ids < 0, np.inf, np.take_along_axis(table, ids, axis=1))
    assert_allclose(distances, listed, atol=1e-9)
    return np.mean(listed <= true[:, -1:])


def assert_kept(index, table, queries, k=10, recall=0.9, **options):
    found = recall_of(index.query(queries, k, recall=recall, **options), table)
    assert recall - 0.005 <= found < 1
    assert recall <= index.measured_recall < 1
    assert index.measured_recall == pytest.approx(found, abs=0.04)


def one_by_one(index, queries, recall=0.9):
    answers = [index.query(query, 10, recall=recall) for query in queries[:, None]]
    return tuple(map(np.vstack, zip(*answers, strict=True)))


def test_any_recall_for_any_k_on_any_queries(cheap, builds):
    index = Index(ROWS).build(recall=0.9)
    assert index.measured_recall is None
    for k, recall in (10, 0.9), (10, 0.98), (1, 0.8), (70, 0.9):
        for queries in QUERIES, FAR:
            assert_kept(index, cdist(queries, ROWS), queries, k, recall)
    assert_array_equal(index.query(QUERIES, 10), Index(ROWS).query(QUERIES, 10))
    assert builds == [1500]


def test_single_queries_that_change_in_kind(cheap):
    index, queries = Index(ROWS).build(recall=0.9), np.vstack([QUERIES[:300], FAR])
    found, table = one_by_one(index, queries), cdist(queries, ROWS)
    for part in slice(300), slice(300, None):
        assert 0.895 <= recall_of([each[part] for each in found], table[part]) < 1


def test_checks_take_a_few_of_a_stream_of_single_queries(cheap, monkeypatch):
    index, exact = Index(ROWS).build(recall=0.9), []
    monkeypatch.setattr(_approximate, "_CHECK_COST", 0)
    monkeypatch.setattr(_approximate, "_WARY_SHARE", 2)
    for query in QUERIES[:, None]:
        index.query(query, 10, recall=0.9)
        exact.append(index.measured_recall == 1)
    assert 0 < sum(exact) < 30


def test_checks_notice_harder_queries_that_look_the_same(cheap, monkeypatch):
    index, table = Index(ROWS).build(recall=0.9), cdist(FAR, ROWS)
    monkeypatch.setattr(Spread, "suits", lambda *_: True)
    assert recall_of(index.query(FAR, 10, recall=0.9), table) < 0.88
    monkeypatch.setattr(_approximate, "_CHECK_COST", 0)
    monkeypatch.setattr(_approximate, "_WARY_SHARE", 50)
    assert_kept(index, table, FAR)


def test_queries_may_return_to_an_earlier_kind_without_a_new_sample(cheap, monkeypatch):
    index = Index(ROWS)
    for queries in QUERIES, FAR:
        index.query(queries, 10, recall=0.9)
    monkeypatch.delattr(Calibration, "measured")
    assert_kept(index, cdist(QUERIES, ROWS), QUERIES)


@pytest.mark.parametrize("metric", ["cosine", "correlation", "inner_product"])
def test_other_metrics(cheap, builds, metric):
    rows = (FEW * np.linspace(1, 2, 700)[:, None]).astype(np.float16)
    table = -QUERIES @ rows.T if metric == "inner_product" else cdist(QUERIES, rows, metric)
    index = pickle.loads(pickle.dumps(Index(rows, metric).build(recall=0.8)))
    assert builds == [700]
    assert_kept(index, table, QUERIES, recall=0.8)


def test_the_graph_of_all_rows(cheap):
    index, table = Index(ROWS), cdist(ROWS, ROWS)
    assert_kept(index, table + np.diag([np.inf] * 1500), None, 15)
    assert_kept(index, table, None, 15, include_self=True)
    assert_array_equal(index.query(k=2, include_self=True, recall=0.9)[1][:, 0], np.arange(1500))


def test_masks_filters_and_limits(cheap):
    index, table = Index(ROWS).build(recall=0.9), cdist(QUERIES, ROWS)
    scattered, together = np.arange(1500) % 3 > 0, ROWS[:, 0] > -2
    assert_kept(index, np.where(scattered, table, np.inf), QUERIES, mask=scattered)
    assert_kept(index, np.where(together, table, np.inf), QUERIES, among=together.nonzero()[0])
    labels = np.arange(1500) % 4, np.arange(600) % 4
    refused = labels[0] == labels[1][:, None]
    assert_kept(index, np.where(refused, np.inf, table), QUERIES, filter=Filter(other=labels))
    distances, ids = index.query(QUERIES, 10, max_distance=25, recall=0.9)
    assert distances[ids >= 0].max() <= 25
    assert (ids >= 0).sum() >= 0.9 * np.minimum((table <= 25).sum(axis=1), 10).sum() > 1000


def test_a_filter_that_leaves_some_queries_few_rows_or_none(cheap):
    times = np.arange(700.0), np.r_[0, 3, np.full(198, 700)]
    table = np.where(times[0] < times[1][:, None], cdist(QUERIES[:200], FEW), np.inf)
    assert_kept(Index(FEW), table, QUERIES[:200], recall=0.8, filter=Filter(before=times))


def test_masks_that_vary_from_call_to_call(cheap):
    index, table = Index(ROWS).build(recall=0.9), cdist(QUERIES, ROWS)
    recalls = []
    for column, few in enumerate(np.split(np.arange(600), 30)):
        mask = ROWS[:, column] > -2
        found = index.query(QUERIES[few], 10, mask=mask, recall=0.9)
        recalls.append(recall_of(found, np.where(mask, table[few], np.inf)))
    assert 0.9 <= np.mean(recalls) < 1


def test_ids_and_changes(cheap, builds, tmp_path):
    index = Index(ROWS[:1300], ids=2 * np.arange(1300)).build(recall=0.9)
    index.add(ROWS[1300:], ids=2 * np.arange(200) + 1)
    index.remove(np.arange(0, 900, 3) * 2)
    table = np.full((600, 2600), np.inf)
    table[:, index.ids] = cdist(QUERIES, index.rows)
    assert_kept(index, table, QUERIES)
    assert 0.895 <= recall_of(one_by_one(index, QUERIES[:300]), table[:300]) < 1
    index.save(tmp_path / "changed.kin")
    assert builds[0] == 1300
    assert builds[-1] == 1200
    builds.clear()
    assert_kept(Index.load(tmp_path / "changed.kin"), table, QUERIES)
    assert not builds


def test_the_same_calls_give_the_same_answers_on_any_threads_and_after_loading(
    cheap, builds, tmp_path, monkeypatch
):
    monkeypatch.setattr("nearkin.search._machine._WORK_PER_THREAD", 1)
    first, path = Index(ROWS, n_jobs=1).build(recall=0.9), tmp_path / "index.kin"
    first.save(path)
    others = [Index.load(path), Index.load(path, mmap=True), pickle.loads(pickle.dumps(first))]
    assert builds == [1500]
    others.append(Index(ROWS, n_jobs=3).build(recall=0.9))
    for queries in QUERIES[:1], QUERIES[:200], FAR[:200]:
        found = first.query(queries, 10, recall=0.9)
        assert first.measured_recall < 1
        for other in others:
            assert_array_equal(other.query(queries, 10, recall=0.9), found)


@pytest.mark.parametrize(
    ("edges", "settings", "cause"),
    [
        (np.full(700 * 32, 700, np.uint32), {}, "doesn't fit its rows"),
        (np.zeros(699 * 32, np.uint32), {}, "doesn't fit its rows"),
        (np.zeros(0, np.uint32), {}, "doesn't fit its rows"),
        (np.zeros(700 * 32), {}, "not a list of edges"),
        (np.zeros(700 * 32, np.uint32), {"p": 1}, "metric or algorithm can't use"),
        (np.zeros(700 * 32, np.uint32), {"metric": "canberra"}, "rows can't use"),
        (np.zeros(700 * 32, np.uint32), {"built": True, "recall": 7}, "recall"),
    ],
)
def test_a_graph_that_is_wrong_for_its_file_is_refused(tmp_path, edges, settings, cause):
    Index(FEW).save(path := tmp_path / "index.kin")
    manifest, arrays = read_archive(path, "index")
    write_archive(path, "index", manifest | settings, arrays | {"edges": edges})
    with pytest.raises(ValueError, match=f"index.kin doesn't hold a valid index: .*{cause}"):
        Index.load(path)


def test_the_prices_that_decide_a_walk_dont_follow_the_threads(monkeypatch):
    monkeypatch.setattr("nearkin.search._machine._WORK_PER_THREAD", 1)
    rows, prices = np.random.default_rng(0).normal(size=(6000, 48)), set()
    for n_jobs in 1, 4:
        index = Index(rows, n_jobs=n_jobs).build()
        index.query(QUERIES, 10)
        index.query(QUERIES[:1], 10, recall=0.9)
        prices.add(planner_of(index._segments.only).price(10, 1, 6000))
    assert len(prices) == 1


def test_a_useless_graph_in_a_file_costs_no_recall(cheap, tmp_path):
    Index(FEW).save(path := tmp_path / "index.kin")
    manifest, arrays = read_archive(path, "index")
    write_archive(path, "index", manifest, arrays | {"edges": np.zeros(700 * 32, np.uint32)})
    assert recall_of(Index.load(path).query(QUERIES, 10, recall=0.9), cdist(QUERIES, FEW)) >= 0.9


@pytest.mark.parametrize(
    ("rows", "settings", "asked"),
    [
        (FEW, {"p": 1}, {}),
        (FEW, {"metric": "mahalanobis", "metric_params": {"VI": np.eye(48)}}, {}),
        (FEW, {"algorithm": "brute"}, {}),
        (csr_array(FEW), {}, {}),
        (FEW, {}, {"recall": 1}),
        (FEW, {}, {"recall": 0.9999}),
    ],
)
def test_what_no_graph_serves_is_exact(cheap, builds, rows, settings, asked):
    asked = {"recall": 0.8} | asked
    index = Index(rows, **settings).build(**asked)
    assert_array_equal(index.query(QUERIES, **asked), index.query(QUERIES))
    assert (index.measured_recall, builds) == (1, [])
    index, own_first = Index(rows[:30], **settings), {"k": 30, "include_self": True}
    assert_array_equal(index.query(**own_first, **asked), index.query(**own_first))


def test_the_search_is_exact_where_that_is_cheaper(builds):
    for rows in FEW, np.random.default_rng(0).random((20_000, 3)):
        index = Index(rows).build(recall=0.9)
        assert_array_equal(index.query(k=5, recall=0.9), index.query(k=5))
        assert (index.measured_recall, builds) == (1, [])


def test_a_graph_is_passed_over_for_a_selective_mask_or_rows_with_no_structure(
    cheap, builds, monkeypatch
):
    index = Index(ROWS).build(recall=0.9)
    index.query(QUERIES, 10, mask=np.arange(1500) % 30 == 0, recall=0.9)
    assert index.measured_recall == 1
    monkeypatch.setattr(Graph, "cost", lambda graph, work: work.nodes**2 / 2)
    noise = np.random.default_rng(0).normal(size=(1300, 128))
    index = Index(noise[300:]).build(recall=0.98)
    assert_array_equal(index.query(noise[:300], recall=0.98), index.query(noise[:300]))
    assert builds == [1500, 1000]


def test_a_graph_is_built_once_the_queries_repay_it(cheap, builds):
    index = Index(ROWS)
    index.query(QUERIES[:2], 10, recall=0.9)
    assert not builds
    index.query(QUERIES, 10, recall=0.9)
    index.build()
    assert_kept(index, cdist(QUERIES, ROWS), QUERIES)
    assert builds == [1500]


def test_a_long_build_shows_progress_on_a_terminal(cheap, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(_graph, "_LONG_BUILD", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    Index(FEW).build(recall=0.9)
    assert "Building the graph" in sys.stderr.getvalue()
    assert "100%" in sys.stderr.getvalue()


def test_ctrl_c_stops_a_build_and_leaves_the_index_whole(cheap, monkeypatch):
    shares = []

    def interrupt(share):
        shares.append(share)
        signal.default_int_handler(signal.SIGINT, None)

    index = Index(ROWS)
    with monkeypatch.context() as patch:
        patch.setattr(_graph, "progress_bar", lambda *_: contextlib.nullcontext(interrupt))
        with pytest.raises(KeyboardInterrupt):
            index.build(recall=0.9)
    assert 0 < sum(shares) < 0.1
    assert_kept(index, cdist(QUERIES, ROWS), QUERIES)


@pytest.mark.parametrize("recall", [0, -0.5, 1.5, 95, np.nan, True, "0.9", [0.9]])
def test_a_bad_recall_is_refused(recall):
    for call in Index(FEW).build, Index(FEW).query:
        with pytest.raises((ValueError, TypeError), match=r"recall.*above 0 and at most 1"):
            call(recall=recall)
