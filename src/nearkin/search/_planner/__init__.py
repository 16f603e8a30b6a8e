"""Building and choosing among the core's engines for Minkowski, cosine and the inner product.

`_planner` decides, from what `_trials` counts on a few queries and the prices in `_costs`.
"""

from nearkin.search._planner._engines import TREES, Formula, Settings
from nearkin.search._planner._planner import Planner

__all__ = ["TREES", "Formula", "Planner", "Settings"]
