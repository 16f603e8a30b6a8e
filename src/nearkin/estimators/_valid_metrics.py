"""The names of the metrics that each algorithm takes, for dense and for sparse rows."""

from nearkin.search._metrics import METRICS, names_for

_NAMED = {name: entry for name, entry in sorted(METRICS.items()) if not entry.is_code}

VALID_METRICS: dict[str, list[str]] = {
    "ball_tree": names_for("ball_tree"),
    "kd_tree": names_for("kd_tree"),
    "brute": list(_NAMED),
}

VALID_METRICS_SPARSE: dict[str, list[str]] = {
    "ball_tree": [],
    "kd_tree": [],
    # Of the Minkowski distances, sparse rows have only p = 1 and p = 2.
    "brute": [name for name, entry in _NAMED.items() if entry.sparse and entry.p in (None, 1, 2)],
}
