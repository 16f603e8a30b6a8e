"""Keep the rows of Dask collections in step with each other.

Dask fixes no order for shuffled rows, nor among equal keys after a sort. It also plans each
selection of columns apart, so ``frame[columns]`` and ``frame.y`` get a shuffle each, and come out
in different orders. Rows are matched by position here, so collections must either share one run
of a shuffle or have none.
"""

import re
from collections.abc import Callable
from typing import Any

import dask.array as da

from nearkin.distributed._partitions import is_lazy, partitioned

# Dask's names for the steps of a frame's plan, and for the tasks that an array keeps of them.
_SORTS = ("SortValues", "SetIndex")
_SHUFFLE_STEP = re.compile("Shuffle|P2P|BroadcastJoin")
_SHUFFLE_TASK = re.compile("(disk|task|simple)shuffle|(shuffle|hash-join)-transfer")

_CAUSE = "a shuffle, a join or a sort with equal keys, after which Dask keeps no fixed order"


def unordered_error(name: str) -> ValueError:
    """Return the error for results that could not be matched to the rows of a collection."""
    return ValueError(
        f"{name} has been through {_CAUSE}, so the results could not be matched to its rows. "
        "Call frame = frame.persist() first, or save the frame and read it again."
    )


def in_order(X: Any) -> Any:
    """Return X partitioned but not counted, if its rows come in one order on every run."""
    if shuffles(X):
        raise unordered_error("X")
    rows = partitioned(X, count=False)
    for layer in rows.dask.layers.values():
        layer.is_ordered = True  # An array can't show that the keys of its sort were distinct.
    return rows


def paired(**given: Any) -> list[Any]:
    """Return the arguments such that, computed in one graph, their rows match by position."""
    values = [value for value in given.values() if value is not None]
    plans = [value.expr for value in values if _is_frame(value)]
    steps = [{step._name for step in plan.walk()} for plan in plans]
    shared = {name for name in set().union(*steps) if sum(name in own for own in steps) > 1}
    # Frames that are sampled apart are partitioned apart, so one seed draws different rows.
    samples = {frozenset(step._name for step in _topmost(plan, _is_sample)) for plan in plans}
    apart = len({shuffles(value, read_keys=False) for value in values}) > 1
    if len(samples - {frozenset()}) > 1 or (apart and len(set(map(shuffles, values))) > 1):
        names = " and ".join(name for name, value in given.items() if value is not None)
        raise ValueError(
            f"The rows of {names} can't be paired: they have separately been through a sample, "
            f"{_CAUSE}. Give them as columns of one Dask frame, or call frame = frame.persist() "
            "before taking them from it."
        )
    sealed: dict[str, Any] = {}
    return [_seal(v, shared, sealed) if _is_frame(v) else v for v in given.values()]


def shuffles(X: Any, *, read_keys: bool = True) -> frozenset[str]:
    """Return the names of the steps that leave the order of a collection's rows open.

    A sort with distinct keys is none of them, but only reading the keys can show that.
    """
    if not _is_frame(X):
        layers = X.dask.layers if isinstance(X, da.Array) else {}
        return frozenset(
            name
            for name, layer in layers.items()
            if layer.is_materialized() and not hasattr(layer, "is_ordered")
            if any(_SHUFFLE_TASK.search(str(key)) for key in layer)
        )
    found = _shuffle_steps(X.expr)
    for sort in _topmost(X.expr, _is_sort):
        is_open = not read_keys or _has_equal_keys(sort)
        found = found | {sort._name} if is_open else found - _shuffle_steps(sort)
    return found


def _is_frame(X: Any) -> bool:
    return is_lazy(X) and hasattr(X, "to_dask_array")


def _is_sort(step: Any) -> bool:
    return type(step).__name__ in _SORTS and step.frame.npartitions > 1


def _is_sample(step: Any) -> bool:
    return type(step).__name__ == "Sample"


def _topmost(plan: Any, wanted: Callable[[Any], bool]) -> list[Any]:
    """Return the wanted steps of a plan that feed no other wanted step."""
    found = {step._name: step for step in plan.walk() if wanted(step)}
    inner = {e._name for step in found.values() for d in step.dependencies() for e in d.walk()}
    return [step for name, step in found.items() if name not in inner]


def _shuffle_steps(plan: Any) -> frozenset[str]:
    steps = plan.lower_completely().walk()
    return frozenset(step._name for step in steps if _SHUFFLE_STEP.search(type(step).__name__))


def _has_equal_keys(sort: Any) -> bool:
    from dask.dataframe.dask_expr import new_collection

    frame = new_collection(sort)
    keys = frame.index if type(sort).__name__ == "SetIndex" else frame[sort.by]
    repeats = keys.map_partitions(lambda part: int(part.duplicated().sum()), meta=(None, int))
    return bool(repeats.compute().any())  # A sort puts equal keys in one partition.


def _seal(frame: Any, shared: set[str], sealed: dict[str, Any]) -> Any:
    """Turn the steps that a frame shares with others into tasks, which Dask can't plan apart."""
    from dask.dataframe.dask_expr import from_graph, new_collection
    from dask.dataframe.dask_expr._expr import Elemwise, Filter
    from dask.dataframe.dask_expr.io import IO

    # Steps that work row by row are left, so that columns which nobody needs are not read.
    def is_wanted(step: Any) -> bool:
        is_table = getattr(step, "ndim", 0) > 0
        return is_table and step._name in shared and not isinstance(step, Elemwise | Filter | IO)

    plan = frame.expr
    for step in _topmost(plan, is_wanted):
        if step._name not in sealed:
            whole = new_collection(step).optimize()
            tasks, keys = whole.__dask_graph__(), whole.__dask_keys__()
            sealed[step._name] = from_graph(tasks, whole._meta, whole.divisions, keys, "nearkin")
        plan = plan.substitute(step, sealed[step._name].expr)
    return new_collection(plan)
