"""How good some answers are: over all their rows, and by segment."""

from typing import Any

import numpy as np

from nearkin.base._messages import Caution
from nearkin.base._validation import Array
from nearkin.model._predict._predictor import Predictor
from nearkin.model._predict._segments import Segments
from nearkin.model._tuning._scoring import Scorer, measure
from nearkin.model._voting import Answers

_UNKNOWN = "(unknown)"
_POSITIVE = 0.9  # Errors in percent mean something if so many of the amounts are above 0.


class Scores:
    """Measures of some rows' answers, and of their sets or intervals if there is a ``coverage``."""

    def __init__(
        self, predictor: Predictor, y: Array, answers: Answers, coverage: float | None
    ) -> None:
        self.y, self.answers, self._asked = y, answers, coverage
        self._state = state = predictor.state
        self._scorer, self._labels = Scorer(state.scoring, state.rows), state.schema.classes
        if coverage is not None and self._labels:
            members = predictor.calibration.label_sets(answers, coverage)
            self._held = (members & (np.arange(len(self._labels)) == y[:, None])).any(axis=1)
            self._sizes = members.sum(axis=1)
        elif coverage is not None:
            lower, upper = predictor.calibration.intervals(answers, coverage)
            self._held, self._sizes = (lower <= y) & (y <= upper), upper - lower
        if self._labels and y.max() == len(self._labels):
            self._labels = [*self._labels, _UNKNOWN]

    def overall(self, far: Array) -> dict[str, Any]:
        return {
            "target": self._state.target.name,
            "task": "classification" if self._labels else "regression",
            "scoring": self._scorer.name,
            "far": int(far.sum()),
            **self._measured(slice(None)),
        }

    def of(self, column: str, segments: Segments) -> list[dict[str, Any]]:
        """Return the measures of each segment, without the tables of classes."""
        found = []
        for value, rows in segments.items():
            found.append({"column": column, "value": value, **self._measured(rows)})
            if self._scorer.name == "r2":  # A single row has none.
                found[-1]["score"] = found[-1]["metrics"]["r2"]
            for table in "classes", "confusion":
                found[-1]["metrics"].pop(table, None)
        return found

    def spread(self) -> float:
        """Return the standard deviation of the score over fifths of the rows."""
        fifths = [slice(start, None, 5) for start in range(min(5, len(self.y)))]
        scores = [self._scorer(self.y[rows], self.answers.take(rows)) for rows in fifths]
        return float(np.std(scores, ddof=len(scores) > 1))

    def _measured(self, rows: Array | slice) -> dict[str, Any]:
        y, answers = self.y[rows], self.answers.take(rows)
        found: dict[str, Any] = {
            "rows": len(y),
            "score": self._scorer(y, answers),
            "baseline": self._scorer.baseline(y),
            "metrics": measure(y, answers, self._labels),
        }
        if not self._labels:
            found["bias"], found["percent_errors"] = float(np.mean(answers.predicted - y)), None
            if np.mean(self.y > 0) >= _POSITIVE and (y > 0).any():
                errors = 100 * (answers.predicted[y > 0] / y[y > 0] - 1)
                found["percent_errors"] = {
                    "median": float(np.median(np.abs(errors))),
                    "mean": float(np.abs(errors).mean()),
                    "bias": float(np.median(errors)),
                }
        if self._asked is not None:
            covered, size = float(self._held[rows].mean()), float(self._sizes[rows].mean())
            found["coverage"] = {"asked": self._asked, "covered": covered, "mean_size": size}
        return found

    def shortfall(self) -> list[str]:
        """Return a warning if the sets or intervals hold the truth clearly too seldom."""
        if (asked := self._asked) is None:
            return []
        # Both the rows that set the widths and the rows that check them are samples.
        variance = asked * (1 - asked) * (1 / len(self.y) + 1 / len(self._state.rows))
        if (covered := self._held.mean()) >= asked - 3 * np.sqrt(variance):
            return []
        return [
            Caution(
                f"The {100 * asked:g}% {'label sets' if self._labels else 'intervals'} hold the "
                f"truth for only {covered:.0%} of these rows, which therefore differ from the "
                "training rows. Add such rows to the model before you rely on them."
            )
        ]
