"""Building and choosing among the core's engines for Minkowski, cosine and the inner product.

An engine (`_engine`) builds, prices and runs itself. `_trees`, `_scans` and `_inverted` each have
one family. `_planner` lists them, and decides from what `_trials` counts on a few queries.

A request for a recall goes to `_approximate`, which walks a `_graph` as widely as its
`_calibration` against the exact search says, and keeps a `_watch` on the queries' `_likeness` to
the sample.
"""

from nearkin.search._planner._engine import Formula, Settings
from nearkin.search._planner._inverted import Inverted
from nearkin.search._planner._planner import Planner, planner_of
from nearkin.search._planner._trees import TREES

__all__ = ["TREES", "Formula", "Inverted", "Planner", "Settings", "planner_of"]
