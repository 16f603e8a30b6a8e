"""All that a model is made of, and its place in the archive (see docs/internals/model-file.md)."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.base._messages import Option, quoted
from nearkin.base._validation import Array
from nearkin.columns import Category, Feature, Keys, Schema, find_columns
from nearkin.model._migration import upgraded
from nearkin.model._rows import TrainingSet
from nearkin.model._tuning._conformal import Calibration
from nearkin.model._tuning._plain import WEIGHTS
from nearkin.model._voting import Answers, ModelSpace, Settings, fit_plain
from nearkin.spaces import SCALERS, Content, LearnedSpace, PlainSpace
from nearkin.tables import Column, Table

_AS_THEY_ARE = (
    *("scoring", "first_added", "next_id", "time_column", "group_column"),
    *("id_column", "shows_ids", "summary"),
)


class Scored(NamedTuple):
    """Answers in which their rows had no part, and the ``ids`` of those rows."""

    ids: Array
    answers: Answers

    def take(self, rows: Array | slice) -> "Scored":
        return Scored(self.ids[rows], self.answers.take(rows))

    def arrays(self) -> dict[str, Array]:
        return {"ids": self.ids, **self.answers._asdict()}


@dataclass(frozen=True, kw_only=True)
class State:
    """A trained model. Its ``summary`` is only for people to read.

    The ``scored`` answers gave training's score. The ``recent`` ones are those that the latest
    rows got before they were added, the oldest first. Added rows have the ids from ``first_added``
    up to ``next_id``. ``time_column`` and ``group_column`` say what the score kept apart.

    Rows are called by their cell in ``id_column``, if there is one, and the report does so too if
    it ``shows_ids``. Files that get the rows' cells are no more readable than ``mode``.
    """

    schema: Schema
    rows: TrainingSet
    settings: Settings
    space: ModelSpace
    calibration: Calibration
    scoring: str
    scored: Scored
    recent: Scored
    first_added: int
    next_id: int
    time_column: str | None
    group_column: str | None
    id_column: str | None
    shows_ids: bool
    summary: dict[str, Any]
    mode: int

    @property
    def target(self) -> Feature:
        assert self.schema.target is not None
        return self.schema.target

    @cached_property
    def names(self) -> Array:
        return self.rows.names(self.id_column)

    def held(self, keys: Keys, purpose: str) -> list[str]:
        """Return the names of some of the training table's columns, whose cells the model has."""
        header = Table([Column(name, [""]) for name in self.schema.header], "The training table")
        names = find_columns(header, keys)
        if absent := [name for name in names if name not in self.rows.cells]:
            raise ValueError(
                f"Column {quoted(absent[0])} was dropped or is not used, so the model doesn't hold "
                f"it. To {purpose} it, train with {Option('show', absent[0])}."
            )
        return names

    def to_content(self) -> Content:
        """Return the model as JSON and arrays."""
        space, fitted = self.space.to_content()
        calibration = vars(self.calibration)
        manifest = {
            "schema": self.schema.to_json(),
            "settings": {**asdict(self.settings), "p": spell_power(self.settings.p)},
            "space": space,
            "calibration": {k: v for k, v in calibration.items() if isinstance(v, float)},
            **{name: getattr(self, name) for name in _AS_THEY_ARE},
        }
        header, cells = self.schema.header, self.rows.cells
        parts = {
            "rows": self.rows.arrays,
            "cells": {str(at): cells[name] for at, name in enumerate(header, 1) if name in cells},
            "space": fitted,
            "calibration": {k: v for k, v in calibration.items() if isinstance(v, np.ndarray)},
            "scored": self.scored.arrays(),
            "recent": self.recent.arrays(),
        }
        return manifest, {f"{p}.{k}": v for p, part in parts.items() for k, v in part.items()}

    @classmethod
    def from_content(cls, content: Content, source: str, mode: int) -> Self:
        """Undo `to_content`. A file's checksum catches accidents, and this catches misfits."""
        try:
            state = cls._assembled(*upgraded(*content), mode)
            _require(
                space=np.isfinite(state.space.points(state.rows.values[:1])).all(),
                scores=_has_fit_scores(state.rows, state.space),
                scored=all(
                    np.isin(ids, state.rows.ids).all() and {len(ids)} == set(map(len, answers))
                    for ids, answers in (state.scored, state.recent)
                ),
                next_id=max(state.rows.ids.max() + 1, state.first_added) <= state.next_id,
                limits=state.calibration.limits.shape == (2, len(state.rows.features)),
                id_column=state.id_column in (None, *state.rows.cells),
            )
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise ValueError(
                f"{source} is damaged: its parts don't make a model ({error!r}). Train it again."
            ) from error
        return state

    @classmethod
    def _assembled(cls, manifest: dict[str, Any], arrays: dict[str, Array], mode: int) -> Self:
        def part(name: str) -> dict[str, Any]:
            return {k[len(name) + 1 :]: v for k, v in arrays.items() if k.startswith(f"{name}.")}

        schema, given = Schema.from_json(manifest["schema"]), manifest["settings"]
        features, weights = schema.features, tuple(map(float, given["column_weights"]))
        cells = {schema.header[int(at) - 1]: packed for at, packed in part("cells").items()}
        cells = {name: cells[name] for name in schema.header if name in cells}
        rows = TrainingSet(
            features=features, n_classes=len(schema.classes), cells=cells, **part("rows")
        )
        settings = Settings(**{**given, "p": float(given["p"]), "column_weights": weights})
        _check_rows(schema, rows, settings)
        space: ModelSpace
        if settings.distance == "learned":
            space = LearnedSpace.from_content(features, manifest["space"], part("space"))
        elif manifest["space"] is None:  # Format version 1 kept only the rows.
            space = fit_plain(rows, settings)
        else:
            space = PlainSpace(features, settings.scaler, settings.p, weights, part("space"))
        scored, recent = part("scored"), part("recent")
        return cls(
            schema=schema,
            rows=rows,
            settings=settings,
            space=space,
            calibration=Calibration(**manifest["calibration"], **part("calibration")),
            scored=Scored(scored.pop("ids"), Answers(**scored)),
            recent=Scored(recent.pop("ids"), Answers(**recent)),
            mode=mode,
            **{name: manifest[name] for name in _AS_THEY_ARE},
        )


def spell_power(p: float) -> float | str:
    """Return p in a form that JSON has."""
    return "inf" if p == np.inf else int(p) if p % 1 == 0 else p


def _check_rows(schema: Schema, rows: TrainingSet, settings: Settings) -> None:
    n, features = len(rows), rows.features
    coded = [
        (c, len(f.levels))
        for f, c in zip(features, rows.values.T, strict=False)
        if isinstance(f, Category)
    ]
    coded += [(rows.y, rows.n_classes)] * bool(rows.n_classes)
    _require(
        rows=all(len(array) == n for array in rows.arrays.values()),
        values=rows.values.shape == (n, features.width) and not np.isinf(rows.values).any(),
        y=rows.y.shape == (n,) and rows.y.dtype.kind == "fi"[bool(rows.n_classes)],
        groups=rows.groups.dtype.kind == "i"
        and 0 <= rows.groups.min() <= rows.groups.max() < 2**31,
        codes=not any(((codes < 0) | (codes >= limit)).any() for codes, limit in coded),
        cells=all(np.count_nonzero(packed == 0) == n for packed in rows.cells.values()),
        header=schema.target and {f.name for f in (schema.target, *features)} <= {*schema.header},
        k=isinstance(settings.k, int) and 1 <= settings.k <= n,
        p=settings.p > 0,
        scaler=settings.scaler in SCALERS,
        weights=settings.weights in (*WEIGHTS, "exponential") and settings.temperature > 0,
        column_weights=len(settings.column_weights) == len(features),
    )


def _has_fit_scores(rows: TrainingSet, space: ModelSpace) -> bool:
    if rows.folds is None or rows.scores is None:
        return rows.folds is rows.scores
    return bool(
        isinstance(space, LearnedSpace)
        and space.ensemble
        and rows.folds.dtype == np.int8
        and rows.folds.max() < space.ensemble.n_members
        and rows.scores.shape[1:] == (space.n_scores,)
        and np.isfinite(rows.scores).all()
    )


def _require(**fits: object) -> None:
    if misfits := [part for part, fit in fits.items() if not fit]:
        raise ValueError(misfits[0])
