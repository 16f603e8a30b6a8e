"""The metrics. `_table` has a row for each name, which says what it takes and which class it is.

The planner's engines search Minkowski, cosine and the inner product (`_minkowski`), and transformed
rows (`_correlation`; `_haversine` and `_mahalanobis` through `_transformed`). Others have their own
kernel (`_scanned`), or bring their distances with them (`_functions`, `_precomputed`).
"""

from nearkin.search._metrics._metric import Metric
from nearkin.search._metrics._table import METRICS, is_signed, look_up, names_for

__all__ = ["METRICS", "Metric", "is_signed", "look_up", "names_for"]
