"""Learning from neighbours: thin estimators over ``Index``, with scikit-learn's interface.

The search is the index's job. Its answer is in arrays of shape (queries, k): ``_weights`` turns the
distances into weights, and a ``Vote`` turns those and the neighbours' targets into predictions.
Both work row by row in a fixed order, so a prediction has the same bits in any batch, in a tuning
sweep and on a cluster.
"""

from nearkin.base._public import publish
from nearkin.estimators._centroid import NearestCentroid
from nearkin.estimators._classifier import KNeighborsClassifier
from nearkin.estimators._components import NeighborhoodComponentsAnalysis
from nearkin.estimators._density import KernelDensity
from nearkin.estimators._graph import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
    sort_graph_by_row_values,
)
from nearkin.estimators._imputer import KNNImputer
from nearkin.estimators._outliers import LocalOutlierFactor
from nearkin.estimators._queries import NearestNeighbors
from nearkin.estimators._radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from nearkin.estimators._regressor import KNeighborsRegressor

__all__ = [
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]
publish("nearkin", globals(), __all__)
