"""The estimators hand a recall to their index. The tests of search show that it is kept."""

import numpy as np
import pytest
from sklearn import neighbors

import nearkin
from nearkin.search._planner._graph import Graph

X = np.random.default_rng(0).normal(size=(800, 32))
y = X[:, 0] > 0


@pytest.fixture(autouse=True)
def cheap_graph(monkeypatch):
    monkeypatch.setattr(Graph, "cost", lambda graph, work: work.nodes)
    monkeypatch.setattr(Graph, "build_cost", lambda graph: 0)


@pytest.mark.parametrize(
    "name",
    ["NearestNeighbors", "KNeighborsClassifier", "KNeighborsRegressor", "LocalOutlierFactor"],
)
def test_an_estimator_finds_most_neighbours(name):
    estimator = getattr(nearkin, name)(n_neighbors=10, recall=0.8).fit(X, y)
    true = neighbors.kneighbors_graph(X, 10)
    assert 0.8 <= estimator.kneighbors_graph().multiply(true).sum() / 8000 < 1
    with pytest.raises(ValueError, match=r"recall.*at most 1"):
        estimator.set_params(recall=80).fit(X, y)


def test_graphs_hold_most_edges_and_each_row_itself():
    true = neighbors.kneighbors_graph(X, 10, include_self=True)
    transformer = nearkin.KNeighborsTransformer(n_neighbors=10, mode="connectivity", recall=0.8)
    function = nearkin.kneighbors_graph(X, 10, include_self=True, recall=0.8)
    for graph in transformer.fit_transform(X), function:
        assert 0.8 <= graph.multiply(true).sum() / 8000 < 1
        assert graph.diagonal().all()
