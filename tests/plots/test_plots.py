import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import KNeighborsClassifier, metrics, plots
from nearkin.model_selection import GridSearchCV
from nearkin.preprocessing import MinMaxScaler
from nearkin.textbook import KDTree

matplotlib.use("Agg")

SIX = [(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]
FORMULA, HIDDEN = r"$\nosuch{$", "_x"
FRAME = pd.DataFrame(SIX, columns=[FORMULA, "b"])
Y = [FORMULA, FORMULA, HIDDEN, FORMULA, HIDDEN, HIDDEN]
CALLS = {
    "plot_scaling": (FRAME,),
    "plot_kd_tree": (SIX,),
    "plot_neighbors": (FRAME, (3, 5)),
    "plot_decision_regions": (KNeighborsClassifier(1).fit(FRAME, Y), FRAME, Y),
    "plot_score_against_k": ({FORMULA: {1: 0.5, 2: 0.7}},),
    "plot_confusion_matrix": ([[2, 1], [0, 3]], [FORMULA, HIDDEN]),
    "plot_roc_curve": ([0, 1], [0, 1]),
    "plot_precision_recall_curve": ([0.5, 1], [1, 0]),
}


@pytest.fixture
def ax():
    return Figure().add_subplot()


def entries(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", plots.__all__)
def test_draws_on_the_axes_given_and_takes_no_label_for_a_formula(name, ax):
    assert getattr(plots, name)(*CALLS[name], ax=ax) is ax
    assert ax.has_data()
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert not pyplot.get_fignums()


def test_makes_axes_of_the_right_kind_when_given_none():
    made = plots.plot_kd_tree([(0, 0, 0), (1, 2, 3), (2, 1, 1)])
    pyplot.close(made.figure)
    assert made.name == "3d"
    assert len(made.collections) == 3


def test_scaling_shows_each_column_before_and_after(ax):
    plots.plot_scaling([[1, 100], [3, np.nan], [2, 500]], MinMaxScaler(), ax=ax)
    before, after = ([list(line.get_xdata()) for line in a.lines[::2]] for a in ax.figure.axes)
    assert (before, after) == ([[1, 3], [100, 500]], [[0, 1], [0, 1]])


def test_each_cut_of_the_tree_ends_at_its_parents(ax):
    plots.plot_kd_tree(KDTree(SIX), ax=ax)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    assert {tuple(line.get_xydata().ravel()) for line in ax.lines[:-1]} == {
        (7, bottom, 7, top),
        (left, 4, 7, 4),
        (7, 6, right, 6),
        (2, bottom, 2, 4),
        (4, 4, 4, top),
        (8, bottom, 8, 6),
    }


@pytest.mark.parametrize(("options", "reach"), [({"k": 3}, 5**0.5), ({"radius": 3.5, "p": 1}, 3.5)])
def test_the_circle_holds_the_neighbours(options, reach, ax):
    plots.plot_neighbors(SIX, (3, 5), y=Y, ax=ax, **options)
    circle, *spokes = (line.get_xydata() for line in ax.lines)
    assert_allclose(np.linalg.norm(circle - (3, 5), options.get("p", 2), axis=1), reach)
    assert {tuple(spoke[1]) for spoke in spokes} == {(2, 3), (5, 4), (4, 7)}
    assert entries(ax)[:2] == [FORMULA, HIDDEN]


def test_regions_lie_under_their_own_points(ax):
    X, y = [(0, 0), (1, 0), (0, 1), (1, 1)], [0, 1, 2, 2]
    plots.plot_decision_regions(KNeighborsClassifier(1).fit(X, y), X, y, resolution=2, ax=ax)
    [image] = ax.images
    assert image.origin == "lower"
    assert_array_equal(image.get_array(), [[0, 1], [2, 2]])
    assert_array_equal(image.to_rgba(np.arange(3)), [c.get_facecolor()[0] for c in ax.collections])


def test_a_search_gives_a_curve_for_each_other_setting(ax):
    grid = {"n_neighbors": [3, 1], "p": [1, 2]}
    search = GridSearchCV(KNeighborsClassifier(), grid, cv=2).fit(SIX, Y)
    plots.plot_score_against_k(search, ax=ax)
    assert entries(ax)[:2] == ["p=1", "p=2"]
    assert_array_equal(ax.lines[0].get_ydata(), search.cv_results_["mean_test_score"][[2, 0]])
    assert ax.lines[-1].get_ydata() == [search.best_score_]


def test_true_classes_run_down_the_confusion_matrix(ax):
    plots.plot_confusion_matrix([[2, 1], [0, 3]], ["a", "b"], ax=ax)
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == "1"
    assert ax.get_ylabel() == "true class"


def test_curves_state_their_areas(ax):
    truth, scores = [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]
    for label in (HIDDEN, None):
        plots.plot_roc_curve(*metrics.roc_curve(truth, scores)[:2], label=label, ax=ax)
    assert entries(ax) == ["_x: AUC 0.750", "AUC 0.750"]
    ax.clear()
    plots.plot_precision_recall_curve(*metrics.precision_recall_curve(truth, scores)[:2], ax=ax)
    assert entries(ax) == ["average precision 0.833"]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("plot_neighbors", (np.eye(3), (0, 0)), "Choose 2"),
        ("plot_kd_tree", (np.eye(4),), "only 2 or 3"),
        ("plot_kd_tree", (np.eye(3),), "projection='3d'"),
        ("plot_confusion_matrix", (np.eye(2), ["a"]), "1 labels"),
        ("plot_score_against_k", (GridSearchCV(None, {}),), "fitted GridSearchCV"),
    ],
)
def test_what_cannot_be_drawn_is_refused(name, arguments, message, ax):
    with pytest.raises(ValueError, match=message):
        getattr(plots, name)(*arguments, ax=ax)
