"""Building and choosing among the core's engines for Minkowski, cosine and the inner product.

An engine (`_engine`) builds, prices and runs itself. `_trees`, `_scans` and `_inverted` each have
one family. `_planner` lists them, and decides from what `_trials` counts on a few queries.
"""

from nearkin.search._planner._engine import Formula, Settings
from nearkin.search._planner._inverted import Inverted
from nearkin.search._planner._planner import Planner
from nearkin.search._planner._trees import TREES

__all__ = ["TREES", "Formula", "Inverted", "Planner", "Settings"]
