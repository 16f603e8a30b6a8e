"""The lists of metrics, and sorting a graph."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, random_array
from sklearn import neighbors
from sklearn.exceptions import EfficiencyWarning

from nearkin import VALID_METRICS, VALID_METRICS_SPARSE, NearestNeighbors, sort_graph_by_row_values


@pytest.mark.filterwarnings("ignore:cannot use tree")
@pytest.mark.parametrize(
    ("listed", "algorithm", "form"),
    [(VALID_METRICS, name, np.array) for name in VALID_METRICS]
    + [(VALID_METRICS_SPARSE, "brute", csr_array)],
)
def test_the_listed_metrics_are_those_that_work(listed, algorithm, form):
    working = []
    for metric in VALID_METRICS["brute"]:
        try:
            rows = form(
                [[0, 0.5], [1, 0]] if metric == "precomputed" else [[0, 0.5], [1, 0], [1, 1]]
            )
            box = {"boxsize": 2} if metric == "periodic" else None
            model = NearestNeighbors(algorithm=algorithm, metric=metric, metric_params=box)
            model.fit(rows).kneighbors(rows, 1)
            working.append(metric)
        except ValueError:
            pass
    assert working == listed[algorithm]
    assert set(neighbors.VALID_METRICS[algorithm]) - set(VALID_METRICS[algorithm]) <= {"pyfunc"}


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
def test_a_graph_is_sorted_as_scikit_learn_sorts_it(form):
    graph = random_array((30, 20), density=0.15, format="csr", rng=0)
    graph.data = np.round(graph.data * 3)  # Ties, and stored zeros.
    given = graph.asformat(form, copy=True)
    with pytest.warns(EfficiencyWarning):
        found = sort_graph_by_row_values(given, copy=True)
    expected = neighbors.sort_graph_by_row_values(given, True, False)
    assert_array_equal(found.data, expected.data)
    assert_array_equal(found.indices, expected.indices)
    assert_array_equal(given.tocsr().data, graph.data)
    assert sort_graph_by_row_values(found) is found


def test_a_graph_sorted_in_place_is_the_same_matrix_to_scipy():
    dense = np.array([[3.0, 1, 2], [0, 5, 4]])
    graph = csr_array(dense)
    assert graph.has_canonical_format
    assert sort_graph_by_row_values(graph, warn_when_not_sorted=False) is graph
    assert graph.indices.tolist() == [1, 2, 0, 2, 1]
    assert graph.sorted_indices().data.tolist() == [3, 1, 2, 5, 4]
    with pytest.raises(ValueError, match="copy=True"):
        sort_graph_by_row_values(graph.tocoo())
    with pytest.raises(TypeError, match="not supported"):
        sort_graph_by_row_values(graph.todok(), copy=True)
