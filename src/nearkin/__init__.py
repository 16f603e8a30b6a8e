"""Exact, reproducible and fast k-nearest-neighbour learning.

Names are imported on first use, so ``import nearkin`` costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin.base._errors import NotFittedError
    from nearkin.base._pipeline import Pipeline, make_pipeline
    from nearkin.estimators import (
        KernelDensity,
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
        KNNImputer,
        LocalOutlierFactor,
        NearestCentroid,
        NearestNeighbors,
        NeighborhoodComponentsAnalysis,
        RadiusNeighborsClassifier,
        RadiusNeighborsRegressor,
        RadiusNeighborsTransformer,
        kneighbors_graph,
        radius_neighbors_graph,
        sort_graph_by_row_values,
    )
    from nearkin.estimators._valid_metrics import VALID_METRICS, VALID_METRICS_SPARSE
    from nearkin.model import Model, TableClassifier, TableRegressor, inspect, load, train
    from nearkin.search import BallTree, Index, KDTree
    from nearkin.tables import Result
    from nearkin.unsupervised import TableEncoder, fill, link, outliers, similar

__version__ = "0.1.0"

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "Index",
    "KDTree",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "Model",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "NotFittedError",
    "Pipeline",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "Result",
    "TableClassifier",
    "TableEncoder",
    "TableRegressor",
    "fill",
    "inspect",
    "kneighbors_graph",
    "link",
    "load",
    "make_pipeline",
    "outliers",
    "radius_neighbors_graph",
    "similar",
    "sort_graph_by_row_values",
    "train",
]

_PACKAGES = (
    *("distributed", "metrics", "model", "model_selection"),
    *("plots", "preprocessing", "report", "spatial", "textbook"),
)

# The other public names are in nearkin.estimators.
_HOMES = {
    "NotFittedError": "base._errors",
    **dict.fromkeys(("Pipeline", "make_pipeline"), "base._pipeline"),
    **dict.fromkeys(("VALID_METRICS", "VALID_METRICS_SPARSE"), "estimators._valid_metrics"),
    **dict.fromkeys(("Model", "TableClassifier", "TableRegressor"), "model"),
    **dict.fromkeys(("inspect", "load", "train"), "model"),
    "Result": "tables",
    **dict.fromkeys(("BallTree", "Index", "KDTree"), "search"),
    **dict.fromkeys(("TableEncoder", "fill", "link", "outliers", "similar"), "unsupervised"),
}

if not TYPE_CHECKING:  # A type checker would take any name for valid.

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return importlib.import_module(f"nearkin.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
        home = importlib.import_module(f"nearkin.{_HOMES.get(name, 'estimators')}")
        return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES, "__version__"]
