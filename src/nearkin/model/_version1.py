"""Models of format version 1, in files and in pickles, as today's manifest and arrays."""

import sys
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.tables import Column, NumberFormat, decimal_mark, shared_unit

Content = tuple[dict[str, Any], dict[str, Array]]
_SAMPLE_CELLS = 20_000


class _Pickled:
    """Takes the attributes of a class that is no longer there."""


def __getattr__(name: str) -> type:
    if name in ("Calibration", "Feature", "Predictor", "Rows", "Settings", "Voter"):
        return _Pickled
    raise AttributeError(name)


# The modules that those pickles name. Unpickling imports this package first, and then finds them.
for _name in ("_conformal", "_features", "_predictor", "_voter"):
    sys.modules[f"nearkin.model.{_name}"] = sys.modules[__name__]


def from_pickle(state: Any) -> Content:
    """Return what the file of a pickled model would have held. Only attributes are read."""

    def feature(each: Any) -> dict[str, Any]:
        keys = ("name", "kind", "levels", "n_encoded", "markers", "date_order")
        return {key: vars(each)[key] for key in keys}

    calibration = vars(state.calibration)
    manifest = {
        "summary": state.summary,
        "header": state.header,
        "has_header": state.has_header,
        "target": feature(state.target),
        "features": list(map(feature, state.rows.features)),
        "settings": dict(vars(state.settings)),
        "floor": calibration["floor"],
        "far_distance": calibration["far_distance"],
    }
    arrays = {
        "values": state.rows.values,
        "y": state.rows.y,
        "row_numbers": state.row_numbers,
        "misses": calibration["misses"],
    }
    for position, name in enumerate(state.header, 1):
        if name in state.cells:
            arrays[f"cells{position}"] = state.cells[name]
    return manifest, arrays


def upgrade(manifest: dict[str, Any], arrays: dict[str, Array]) -> Content:
    """Recover how the table was read, from its cells and the values that they were given."""
    header = list(manifest["header"])
    columns = {
        name: _first_cells(name, arrays[f"cells{position}"])
        for position, name in enumerate(header, 1)
        if f"cells{position}" in arrays
    }
    features = [manifest["target"], *manifest["features"]]
    numbers = [columns[each["name"]] for each in features if each["kind"] == "number"]
    marks = [mark for column in numbers if (mark := decimal_mark(column.text.tolist()))]
    usual = max(".,", key=marks.count) if marks else None
    upgraded = []
    for each, values in zip(features, [arrays["y"], *arrays["values"].T], strict=True):
        each, column = dict(each), columns[each["name"]].with_missing(each["markers"])
        order, form = each.pop("date_order"), None
        if each["kind"] == "number":
            form = asdict(_number_format(column, values[: len(column)], usual))
        elif each["kind"] == "date":
            form = asdict(replace(column.date_format("dmy"), order=order))
        upgraded.append({**each, "form": form})
    untested = dict.fromkeys(("tested", "predicted", "uncertainty"), np.empty(0, np.int64))
    return {
        **manifest,
        "target": upgraded[0],
        "features": upgraded[1:],
        "dialect": {"encoding": None, "delimiter": None, "decimal": usual, "captions": []},
        "given": {},
        "space": None,
    }, {**arrays, **untested, "nonconformity": arrays["misses"]}


def _first_cells(name: str, packed: Array) -> Column:
    return Column.unpack(name, packed[: np.flatnonzero(packed == 0)[:_SAMPLE_CELLS][-1] + 1])


def _number_format(column: Column, values: Array, usual: str | None) -> NumberFormat:
    # Any unit was taken off, K and M included.
    form = NumberFormat(unit=shared_unit(column.take(~column.missing).text.tolist()))
    matches = {mark: np.sum(column.parse(form.following(mark)).values == values) for mark in ".,"}
    if matches["."] != matches[","]:
        return form.following(max(matches, key=lambda mark: matches[mark]))
    return form.following(decimal_mark(column.text.tolist(), form) or usual)
