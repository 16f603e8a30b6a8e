"""Models of earlier format versions, in files and in pickles, as today's manifest and arrays."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from nearkin.base._retired import retire
from nearkin.base._validation import Array
from nearkin.columns import Schema, is_named_id, upgraded_feature
from nearkin.model._survey._people import is_personal
from nearkin.model._tuning._conformal import EVEN_WIDTHS, limits_of
from nearkin.spaces import Content
from nearkin.tables import Column, NumberFormat, decimal_mark, shared_unit

_SAMPLE_CELLS = 20_000

retire(
    {
        "nearkin.model._conformal": "Calibration",
        "nearkin.model._features": "Feature",
        "nearkin.model._predictor": "Predictor",
        "nearkin.model._space": "Space",
        "nearkin.model._voter": "Rows Settings Voter",
    }
)


def upgraded(manifest: dict[str, Any], arrays: dict[str, Array]) -> Content:
    """Return the content of a model of any version as that of the present one."""
    if "schema" not in manifest:
        if "dialect" not in manifest:
            manifest, arrays = _from_version_1(manifest, arrays)
        manifest, arrays = _from_version_2(manifest, arrays)
    if np.ndim(slopes := arrays.get("space.slopes", 0)) == 1:  # A regression is an ensemble of one.
        arrays = arrays | {"space.slopes": np.reshape(slopes, (-1, 1))}
        manifest = manifest | {"space": manifest["space"] | {"members": 1, "scores": 1}}
    return manifest, arrays


def _from_version_2(manifest: dict[str, Any], arrays: dict[str, Array]) -> Content:
    summary, values, ids = manifest["summary"], arrays["values"], arrays["row_numbers"]
    features = list(map(upgraded_feature, manifest["features"]))
    weights = manifest["settings"]["column_weights"]
    schema = {key: manifest[key] for key in ("header", "has_header", "dialect", "given")}
    schema |= {
        "name": "the training table",
        "features": features,
        "needed": [each["name"] for each, weight in zip(features, weights, strict=True) if weight],
        "target": upgraded_feature(manifest["target"]),
    }
    # Only the summary of version 1 lacks "reading", and version 2 may have saved one again.
    if "reading" not in summary and any(" as Parquet." in note for note in summary["notes"]):
        for each, column in zip(
            [schema["target"], *features], [arrays["y"], *values.T], strict=False
        ):
            sizes = np.abs(column[np.abs(column) > 0])
            if each["kind"] == "number" and len(sizes) and not (sizes % 1).any():
                each["ticks"] = np.quantile(sizes, [0, 0.5, 1]).tolist()
    kinds = {each["name"]: each["kind"] for each in summary["decisions"]}
    id_columns = [
        Column.unpack(name, arrays[f"cells{position}"])
        for position, name in enumerate(manifest["header"], 1)
        if kinds.get(name) in ("id", "group")
    ]
    if len(id_columns) > 1:
        id_columns.sort(key=lambda column: -len(set(column.text.tolist())))
    parts = {
        "rows.ids": ids,
        "rows.values": values,
        "rows.y": arrays["y"],
        "rows.groups": np.arange(len(ids)),
        "calibration.nonconformity": arrays["nonconformity"],
        "calibration.widths": EVEN_WIDTHS,
        "calibration.limits": limits_of(Schema.from_json(schema).features, values),
        "scored.ids": ids[arrays["tested"]],
        "scored.predicted": arrays["predicted"],
        "scored.uncertainty": arrays["uncertainty"],
    }
    parts |= {f"recent.{n}": parts[f"scored.{n}"][:0] for n in ("ids", "predicted", "uncertainty")}
    for name, array in arrays.items():
        if name.startswith(("cells", "space.")):
            parts[name.replace("cells", "cells.")] = array
    return {key: manifest[key] for key in ("settings", "space", "summary")} | {
        "schema": schema,
        "calibration": {key: float(manifest[key]) for key in ("floor", "far_distance")},
        "scoring": summary["scoring"],
        **dict.fromkeys(("first_added", "next_id"), max(summary["rows"], int(ids.max())) + 1),
        **dict.fromkeys(("time_column", "group_column")),
        "id_column": id_columns[0].name if id_columns else None,
        "shows_ids": any(is_named_id(c.name) and not is_personal(c) for c in id_columns[:1]),
    }, parts


def from_pickle(state: Any) -> Content:
    """Return what the file of a pickle of version 1 would have held. Only attributes are read."""

    def feature(each: Any) -> dict[str, Any]:
        keys = ("name", "kind", "levels", "n_encoded", "markers", "date_order")
        return {key: vars(each)[key] for key in keys}

    calibration = vars(state.calibration)
    manifest = {
        "summary": state.summary,
        "header": state.header,
        "has_header": state.has_header,
        "target": feature(vars(state)["target"]),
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


def _from_version_1(manifest: dict[str, Any], arrays: dict[str, Array]) -> Content:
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
    with_forms = []
    for each, values in zip(features, [arrays["y"], *arrays["values"].T], strict=True):
        each, column = dict(each), columns[each["name"]].with_missing(each["markers"])
        order, form = each.pop("date_order"), None
        if each["kind"] == "number":
            form = asdict(_number_format(column, values[: len(column)], usual))
        elif each["kind"] == "date":
            form = asdict(replace(column.date_format("dmy"), order=order))
        with_forms.append({**each, "form": form})
    untested = dict.fromkeys(("tested", "predicted", "uncertainty"), np.empty(0, np.int64))
    return {
        **manifest,
        "target": with_forms[0],
        "features": with_forms[1:],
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
