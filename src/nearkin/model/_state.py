"""All that a model is made of, and its place in the archive (see docs/model-file.md)."""

import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nearkin.base._archive import read_archive, write_archive
from nearkin.base._validation import Array
from nearkin.model._columns._features import MAX_LEVELS, Feature
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._plain import SCALERS
from nearkin.model._space._voter import Settings
from nearkin.model._tuning._conformal import Calibration
from nearkin.model._tuning._stages import WEIGHTS
from nearkin.model._version1 import Content, upgrade
from nearkin.tables import Column
from nearkin.tables._dates import DateFormat
from nearkin.tables._expected import Dialect
from nearkin.tables._numbers import NumberFormat
from nearkin.tables._write import check_output


@dataclass(frozen=True)
class State:
    """A trained model.

    ``header`` names every column of the training table. ``row_numbers`` gives each row's place in
    that table, from 1, and ``cells`` holds its columns as typed, packed in the order of ``rows``.
    ``given`` has the options ``decimal`` and ``date_order``, if training was given them.
    """

    summary: dict[str, Any]
    header: list[str]
    has_header: bool
    target: Feature
    rows: TrainingSet
    settings: Settings
    calibration: Calibration
    row_numbers: Array
    cells: dict[str, Array]
    dialect: Dialect
    given: dict[str, str]

    def originals(self, rows: Array) -> list[dict[str, str]]:
        """Return some training rows as they were typed."""
        shown: list[dict[str, str]] = [{} for _ in rows]
        for name, packed in self.cells.items():
            starts = np.r_[0, np.flatnonzero(packed == 0) + 1]
            chosen = np.concatenate([packed[starts[row] : starts[row + 1]] for row in rows])
            for original, text in zip(shown, Column.unpack(name, chosen).text, strict=True):
                original[name] = text
        return shown


def save_state(state: State, path: str | os.PathLike[str]) -> None:
    """Write the model file."""
    check_output(path, "model")
    write_archive(path, "model", *to_content(state))


def to_content(state: State) -> Content:
    """Return a model as JSON and arrays."""
    manifest = {
        "summary": state.summary,
        "header": state.header,
        "has_header": state.has_header,
        "target": asdict(state.target),
        "features": [asdict(feature) for feature in state.rows.features],
        "settings": {**asdict(state.settings), "p": spell_power(state.settings.p)},
        "dialect": asdict(state.dialect),
        "given": state.given,
        "floor": state.calibration.floor,
        "far_distance": state.calibration.far_distance,
    }
    arrays = {
        "values": state.rows.values,
        "y": state.rows.y,
        "row_numbers": state.row_numbers,
        "nonconformity": state.calibration.nonconformity,
    }
    for position, name in enumerate(state.header, 1):
        if name in state.cells:
            arrays[f"cells{position}"] = state.cells[name]
    return manifest, arrays


def spell_power(p: float) -> float | str:
    """Return p in a form that JSON has."""
    if p == np.inf:
        return "inf"
    return int(p) if p % 1 == 0 else p


def load_state(path: str | os.PathLike[str]) -> State:
    """Read the model file."""
    return from_content(*read_archive(path, "model"), str(path))


def from_content(manifest: dict[str, Any], arrays: dict[str, Array], source: str) -> State:
    """Undo `to_content`. A file's checksum catches accidents; this catches parts that don't fit."""
    try:
        if "dialect" not in manifest:
            manifest, arrays = upgrade(manifest, arrays)
        target, *features = map(_feature, (manifest["target"], *manifest["features"]))
        given = manifest["settings"]
        weights = tuple(map(float, given["column_weights"]))
        state = State(
            dict(manifest["summary"]),
            list(manifest["header"]),
            bool(manifest["has_header"]),
            target,
            TrainingSet(features, arrays["values"], arrays["y"], len(target.levels)),
            Settings(**{**given, "p": float(given["p"]), "column_weights": weights}),
            Calibration(
                arrays["nonconformity"], float(manifest["floor"]), float(manifest["far_distance"])
            ),
            arrays["row_numbers"],
            {
                name: arrays[f"cells{position}"]
                for position, name in enumerate(manifest["header"], 1)
                if f"cells{position}" in arrays
            },
            Dialect(**{**manifest["dialect"], "captions": tuple(manifest["dialect"]["captions"])}),
            dict(manifest["given"]),
        )
        _check(state)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f"{source} is damaged: its parts don't make a model ({error!r}). Train it again."
        ) from error
    return state


def _feature(fields: dict[str, Any]) -> Feature:
    form = None
    if fields["kind"] != "category":
        form = {"number": NumberFormat, "date": DateFormat}[fields["kind"]](**fields["form"])
    return Feature(**{**fields, "markers": tuple(fields["markers"]), "form": form})


def _check(state: State) -> None:
    rows, settings = state.rows, state.settings
    n = len(rows)
    coded = [(rows.y, rows.n_classes)] if rows.n_classes else []
    fits = {
        "values": rows.values.shape == (n, len(rows.features)) and not np.isinf(rows.values).any(),
        "y": rows.y.shape == (n,) and rows.y.dtype.kind == "fi"[bool(coded)],
        "row_numbers": state.row_numbers.shape == (n,),
        "cells": all(np.count_nonzero(packed == 0) == n for packed in state.cells.values()),
        "k": isinstance(settings.k, int) and 1 <= settings.k <= n,
        "p": settings.p > 0,
        "scaler": settings.scaler in SCALERS,
        "weights": settings.weights in WEIGHTS,
        "column_weights": len(settings.column_weights) == len(rows.features),
        "header": {f.name for f in (state.target, *rows.features)} <= set(state.header),
        "n_encoded": all(0 <= f.n_encoded <= min(len(f.levels), MAX_LEVELS) for f in rows.features),
    }
    for part, fit in fits.items():
        if not fit:
            raise ValueError(part)
    for feature, column in zip(rows.features, rows.values.T, strict=True):
        if feature.is_category:
            coded.append((column, len(feature.levels)))
    if any(((codes < 0) | (codes >= limit)).any() for codes, limit in coded):
        raise ValueError("codes")
