"""Nearest-neighbour search: exact, or with a stated recall.

An `Index` converts its input (`_input`, `_columns`, `_ids`) and keeps its rows in segments
(`_segments`), which may stay in a file (`_state`, `_mapped`).
Every query is one `Request` (`_request`), which names the collector of its answer (`_collectors`),
and says which rows each query may have (`_filter`, `_partition`).
Each segment has a searcher, made by the index's metric (`_metrics`). For the Minkowski family,
cosine and the inner product that is the planner (`_planner`), which builds and chooses among the
core's engines.
"""

from nearkin.base._public import publish
from nearkin.search._filter import Filter
from nearkin.search._index import Index
from nearkin.search._trees import BallTree, KDTree

__all__ = ["BallTree", "Filter", "Index", "KDTree"]

publish("nearkin", globals(), ["BallTree", "Index", "KDTree"])
publish("nearkin.search", globals(), ["Filter"])
