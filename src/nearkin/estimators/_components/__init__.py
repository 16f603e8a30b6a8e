"""Neighbourhood components analysis.

`_analysis` is the estimator. It takes a first map from `_start`, and improves it on `_objective`.
"""

from nearkin.estimators._components._analysis import NeighborhoodComponentsAnalysis

__all__ = ["NeighborhoodComponentsAnalysis"]
