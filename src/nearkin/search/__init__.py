"""Exact nearest-neighbour search. This is the only package that imports the C++ core.

An `Index` checks its input and keeps its rows in segments (`_segments`). Each segment has a
searcher (`_searcher`), made by the index's metric (`_metrics`). For the Minkowski family and cosine
that is the planner (`_planner`), which builds and chooses among the core's engines (`_engines`).
The other metrics and sparse rows have searchers of their own (`_distances`).
"""

from nearkin.search._index import Index
from nearkin.search._trees import BallTree, KDTree

__all__ = ["BallTree", "Index", "KDTree"]
