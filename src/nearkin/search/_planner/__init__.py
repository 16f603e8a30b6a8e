"""Building and choosing among the core's engines for Minkowski, cosine and the inner product.

`_planner` decides, from what `_trials` counts on a few queries and the prices in `_costs`.
`_engines` builds them, and `_inverted` is the one for rows that are nearly all zeros.
"""

from nearkin.search._planner._engines import TREES, Formula, Settings
from nearkin.search._planner._planner import Planner

__all__ = ["TREES", "Formula", "Planner", "Settings"]
