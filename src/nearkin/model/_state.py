"""All that a model is made of, and its place in the archive (see docs/internals/model-file.md)."""

import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nearkin.base._archive import read_archive, write_archive
from nearkin.base._validation import Array
from nearkin.model._columns._features import MAX_LEVELS, Feature, blank_values
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._learned import LearnedSpace
from nearkin.model._space._plain import SCALERS, PlainSpace
from nearkin.model._space._voter import Answers, Settings, Space, fit_plain
from nearkin.model._tuning._conformal import Calibration
from nearkin.model._tuning._plain import WEIGHTS
from nearkin.model._version1 import Content, upgrade
from nearkin.tables import Column, DateFormat, Dialect, NumberFormat, check_output


@dataclass(frozen=True)
class State:
    """A trained model.

    ``header`` names every column of the training table. ``row_numbers`` gives each row's place in
    that table, from 1, and ``cells`` holds its columns as typed, packed in the order of ``rows``.
    ``given`` has the options ``decimal`` and ``date_order``, if training was given them.
    ``answers`` are those that gave the score, for the rows at the positions ``tested``.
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
    space: Space
    tested: Array
    answers: Answers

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
    manifest: dict[str, Any] = {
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
    manifest["space"], fitted = state.space.to_content()
    arrays |= {f"space.{name}": array for name, array in fitted.items()}
    arrays |= {"tested": state.tested, **state.answers._asdict()}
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
        rows = TrainingSet(features, arrays["values"], arrays["y"], len(target.levels))
        settings = Settings(**{**given, "p": float(given["p"]), "column_weights": weights})
        _check_rows(rows, settings)
        state = State(
            dict(manifest["summary"]),
            list(manifest["header"]),
            bool(manifest["has_header"]),
            target,
            rows,
            settings,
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
            _space(rows, settings, manifest, arrays),
            arrays["tested"],
            Answers(arrays["predicted"], arrays["uncertainty"]),
        )
        _check(state)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f"{source} is damaged: its parts don't make a model ({error!r}). Train it again."
        ) from error
    return state


def _feature(fields: dict[str, Any]) -> Feature:
    form = None
    if fields["kind"] not in ("category", "text"):
        form = {"number": NumberFormat, "date": DateFormat}[fields["kind"]](**fields["form"])
    return Feature(**{**fields, "markers": tuple(fields["markers"]), "form": form})


def _space(
    rows: TrainingSet, settings: Settings, manifest: dict[str, Any], arrays: dict[str, Array]
) -> Space:
    fitted = {k.removeprefix("space."): v for k, v in arrays.items() if k.startswith("space.")}
    if settings.distance == "learned":
        return LearnedSpace.from_content(rows.features, manifest["space"], fitted)
    if manifest["space"] is None:  # Format version 1 kept only the rows.
        return fit_plain(rows, settings)
    return PlainSpace(rows.features, settings.scaler, settings.column_weights, fitted)


def _check(state: State) -> None:
    n, tested = len(state.rows), state.tested
    fits = {
        "row_numbers": state.row_numbers.shape == (n,),
        "cells": all(np.count_nonzero(packed == 0) == n for packed in state.cells.values()),
        "header": {f.name for f in (state.target, *state.rows.features)} <= set(state.header),
        "tested": ((tested >= 0) & (tested < n)).all(),
        "answers": all(len(part) == len(tested) for part in state.answers),
        "space": np.isfinite(state.space.points(state.rows.values[:1])).all(),
    }
    for part, fit in fits.items():
        if not fit:
            raise ValueError(part)


def _check_rows(rows: TrainingSet, settings: Settings) -> None:
    n = len(rows)
    coded = [(rows.y, rows.n_classes)] if rows.n_classes else []
    fits = {
        "values": rows.values.shape == (n, blank_values(rows.features, 0).shape[1])
        and not np.isinf(rows.values).any(),
        "y": rows.y.shape == (n,) and rows.y.dtype.kind == "fi"[bool(coded)],
        "k": isinstance(settings.k, int) and 1 <= settings.k <= n,
        "p": settings.p > 0,
        "scaler": settings.scaler in SCALERS,
        "weights": settings.weights in (*WEIGHTS, "exponential") and settings.temperature > 0,
        "column_weights": len(settings.column_weights) == len(rows.features),
        "n_encoded": all(0 <= f.n_encoded <= min(len(f.levels), MAX_LEVELS) for f in rows.features),
    }
    for part, fit in fits.items():
        if not fit:
            raise ValueError(part)
    for feature, column in zip(rows.features, rows.values.T, strict=False):
        if feature.is_category:
            coded.append((column, len(feature.levels)))
    if any(((codes < 0) | (codes >= limit)).any() for codes, limit in coded):
        raise ValueError("codes")
