"""The reference lists what users are meant to call, from the docstrings, and nothing else."""

import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import nearkin

ROOT = Path(__file__).parents[2]
PACKAGES = [each.name for each in pkgutil.iter_modules(nearkin.__path__) if each.ispkg]

# What the reference lists besides `nearkin.__all__` and the names of scikit-learn and SciPy.
OWN_NAMES = """
    metrics.error_rate plots.plot_confusion_matrix plots.plot_decision_regions plots.plot_kd_tree
    plots.plot_neighbors plots.plot_precision_recall_curve plots.plot_roc_curve plots.plot_scaling
    plots.plot_score_against_k report.write_report search.Filter textbook.KDTree
    textbook.KNNClassify textbook.Node textbook.Step
"""
NAMESAKES = {
    "distributed": ["sklearn.neighbors", "sklearn.preprocessing"],
    "metrics": ["sklearn.metrics", "sklearn.exceptions"],
    "model_selection": ["sklearn.model_selection"],
    "preprocessing": ["sklearn.preprocessing", "sklearn.impute"],
    "spatial": ["scipy.spatial"],
    "": ["sklearn.neighbors", "sklearn.impute", "sklearn.pipeline", "sklearn.exceptions"],
}
# The members that a class's namesake there lacks.
OWN_MEMBERS = {
    "Index": """add algorithm build get ids load measured_recall metric metric_params n_columns p
        query query_radius query_radius_flat remove rows save""",
    "KNeighborsClassifier": "partial_fit",
    "KNeighborsRegressor": "partial_fit",
    "Model": "add evaluate explain out_of_fold predict remove save summary write_predictions",
    "Result": "to_frame to_json",
    "TableClassifier": "fit get_params predict predict_proba score set_params",
    "TableEncoder": """fit fit_transform get_feature_names_out get_params set_output set_params
        transform""",
    "TableRegressor": "fit get_params predict score set_params",
    "textbook.KDTree": "k_nearest nearest within",
    "textbook.KNNClassify": "fit predict_y score",
}


@pytest.fixture(scope="module")
def listed():
    """Return each entry of the reference as its pages see it, by its path within nearkin."""
    griffe = pytest.importorskip("griffe")
    hooks = runpy.run_path(ROOT / "docs" / "hooks.py")
    extensions = griffe.load_extensions(hooks["Corrections"]())
    top = griffe.load("nearkin", search_paths=[ROOT / "src"], extensions=extensions)
    paths = (path.partition(".")[2] for page in hooks["public_names"]().values() for path in page)
    return {path: top[path] for path in paths}


def namesake(path):
    package, _, name = path.rpartition(".")
    homes = map(importlib.import_module, NAMESAKES.get(package, ()))
    return next((getattr(home, name) for home in homes if hasattr(home, name)), None)


def test_the_reference_lists_only_the_names_that_are_for_users(listed):
    assert listed.keys() >= set(nearkin.__all__)
    own = {path for path in listed.keys() - nearkin.__all__ if namesake(path) is None}
    assert own == set(OWN_NAMES.split())


def test_it_lists_only_the_members_that_are_for_users(listed):
    own = {}
    for path, entry in listed.items():
        members, theirs = entry.all_members if entry.is_class else {}, dir(namesake(path))
        shown = {name for name, member in members.items() if name[0] != "_" and member.docstring}
        if added := shown.difference(theirs):
            own[path] = added
    assert own == {path: set(names.split()) for path, names in OWN_MEMBERS.items()}


def test_a_declaration_hides_no_inherited_method(listed):
    assert listed["distributed.KNeighborsRegressor"].all_members["predict"].docstring


def test_it_shows_no_internal_constructor_hook_or_source(listed):
    assert "__init__" not in listed["Model"].all_members
    assert "get_metadata_routing" not in listed["KNeighborsClassifier"].all_members
    assert listed["VALID_METRICS"].value is None


@pytest.mark.parametrize("path", ["nearkin", *(f"nearkin.{name}" for name in PACKAGES)])
def test_every_public_class_and_function_has_a_docstring_of_its_own(path):
    module = importlib.import_module(path)
    things = {name: getattr(module, name) for name in getattr(module, "__all__", ())}
    assert [name for name, thing in things.items() if callable(thing) and not thing.__doc__] == []


def test_the_pages_that_the_source_cites_exist():
    cited = {
        page
        for pattern in ("src/**/*.py", "core/**/*.[ch]pp", "benchmarks/*.py", "examples/*.py")
        for path in ROOT.glob(pattern)
        for page in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))
    }
    assert cited
    assert [page for page in cited if not (ROOT / page).exists()] == []
