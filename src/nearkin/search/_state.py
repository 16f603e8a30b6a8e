"""An index's state in a file: arrays as members of the archive, the rest in its manifest."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.base._messages import warn
from nearkin.base._validation import is_sparse
from nearkin.search._ids import NO_ID, ascends
from nearkin.search._mapped import mapping_of, release_pages
from nearkin.search._metrics import look_up

_PARAMETER = "metric_params."
_CSR = ("data", "indices", "indptr")


def write_state(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    from nearkin.base._archive import write_archive

    if look_up(state["metric"]).is_code:
        raise ValueError(
            "This index's metric is a function, and an index file holds no code. Pickle the index, "
            "or save its rows and build it again."
        )
    manifest = dict(state)
    del manifest["n_jobs"]  # It belongs to a machine, not to the data.
    arrays = {name: manifest.pop(name) for name in ("rows", "ids", "edges")}
    if is_sparse(arrays["rows"]):
        rows = arrays.pop("rows")
        manifest["sparse_columns"] = int(rows.shape[1])
        arrays |= {f"rows.{part}": getattr(rows, part) for part in _CSR}
    arrays |= {
        _PARAMETER + name: np.asarray(value)
        for name, value in manifest.pop("metric_params").items()
    }
    p = manifest["p"]
    if p is not None:
        manifest["p"] = "inf" if p == math.inf else float(p)  # JSON has no infinity.
    write_archive(path, "index", manifest, {k: v for k, v in arrays.items() if v is not None})


def read_state(
    path: str | os.PathLike[str], restore: Callable[[dict[str, Any]], None], mapped: bool
) -> None:
    """Call ``restore`` with the file's state, and name the file if that makes no index."""
    from nearkin.base._archive import read_archive

    state, arrays = read_archive(path, "index", mapped=("rows",) if mapped else ())
    if mapped:
        state["built"] = True
        if mapping_of(arrays.get("rows")) is None:
            sparse = "sparse_columns" in state
            why = "they are sparse" if sparse else "its format is older. Save it again to map them"
            warn(f"The rows of {path} were read into memory, because {why}.")
    try:
        rows, ids = _take_rows(state, arrays), arrays.pop("ids", None)
        if ids is not None:
            _check_ids(ids, rows.shape[0], state["next_id"])
        edges = arrays.pop("edges", None)
        if edges is not None and (edges.dtype != np.uint32 or edges.ndim != 1):
            raise ValueError("its graph is not a list of edges.")
        names = state.get("columns")
        if names and (list(map(type, names)) != [str] * rows.shape[1]):
            raise ValueError("it needs one name for each column, or none.")
        params = {name.removeprefix(_PARAMETER): value[()] for name, value in arrays.items()}
        p = math.inf if state["p"] == "inf" else state["p"]
        restore(
            {**state, "rows": rows, "ids": ids, "edges": edges, "p": p, "metric_params": params}
        )
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise ValueError(f"{path} doesn't hold a valid index: {error}") from None
    release_pages(rows)


def _take_rows(state: dict[str, Any], arrays: dict[str, Any]) -> Any:
    if "sparse_columns" not in state:
        return arrays.pop("rows")
    from scipy.sparse import csr_array

    data, indices, indptr = (arrays.pop(f"rows.{part}") for part in _CSR)
    return csr_array((data, indices, indptr), shape=(len(indptr) - 1, state.pop("sparse_columns")))


def _check_ids(ids: Any, n_rows: int, next_id: int) -> None:
    if ids.dtype != np.int64 or ids.shape != (n_rows,) or not isinstance(next_id, int):
        raise ValueError("it needs one whole id for each row.")
    if not ascends(ids) or NO_ID in ids or next_id <= int(ids.max(initial=-1)):
        raise ValueError(f"its ids don't ascend to below the next id, or hold {NO_ID}.")
