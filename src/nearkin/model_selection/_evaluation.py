"""Score many settings of an estimator on the same splits, searching as seldom as possible."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from nearkin.base._errors import _Shared
from nearkin.base._estimator import clone, is_classifier
from nearkin.base._progress import progress_bar
from nearkin.base._validation import Array, RowError, RowTypeError, as_sample_weight, bad_parameter
from nearkin.model_selection._dataset import Dataset
from nearkin.model_selection._scoring import (
    PredictionScorer,
    Scorer,
    get_scorer,
    is_built_in,
    own_score,
    weights_for,
)
from nearkin.model_selection._splitter import Indices, take_rows
from nearkin.model_selection._sweep import (
    VOTE_PARAMETERS,
    Setting,
    SharedSearch,
    can_leave_itself_out,
    input_of_last_step,
    is_plain_knn,
    last_step,
    with_last_step,
)


class FitFailedWarning(_Shared, UserWarning):
    """Fitting or scoring failed on some splits."""


@dataclass
class _Family:
    """Candidates that share one fit, as they differ at most in how a kNN votes."""

    estimator: Any
    votes: dict[int, Setting] = field(default_factory=dict)  # By the candidate's position.


def configured(estimator: Any, params: Setting) -> Any:
    """Return an unfitted copy with these parameters, which may be estimators themselves."""
    fresh = clone(estimator)
    return fresh.set_params(**{name: clone(v) for name, v in params.items()}) if params else fresh


def _families(estimator: Any, candidates: Sequence[Setting]) -> list[_Family]:
    prefix, _ = last_step(estimator)
    vote_names = {prefix + name: name for name in VOTE_PARAMETERS}
    shared: dict[Any, _Family] = {}
    alone = []
    for position, params in enumerate(candidates):
        rest = {name: value for name, value in params.items() if name not in vote_names}
        key = frozenset(
            (name, type(value), value if np.isscalar(value) else id(value))
            for name, value in rest.items()
        )
        if key not in shared:
            shared[key] = _Family(configured(estimator, rest))
        own_prefix, last = last_step(shared[key].estimator)
        if own_prefix == prefix and is_plain_knn(last):
            vote = {vote_names[name]: value for name, value in params.items() if name not in rest}
            shared[key].votes[position] = vote
        else:
            alone.append(_Family(configured(estimator, params), {position: {}}))
    return [family for family in shared.values() if family.votes] + alone


class Evaluation:
    """Cross-validate candidates; the constructor does the work.

    ``sample_weight`` weights the scores. The weights for ``fit`` come with the data.

    Attributes
    ----------
    scores : ndarray of shape (parts, scorers, candidates, splits)
        The parts are the test rows and, if asked for, the training rows.
    fit_seconds, score_seconds : ndarray of shape (candidates, splits)
        Work that candidates share is divided among them.
    """

    def __init__(
        self,
        estimator: Any,
        candidates: Sequence[Setting],
        data: Dataset,
        scorers: Sequence[Scorer],
        *,
        error_score: Any,
        n_jobs: int | None,
        verbose: int,
        score_training: bool = False,
        sample_weight: Any = None,
    ) -> None:
        if not isinstance(error_score, int | float | np.number) and error_score != "raise":
            raise bad_parameter("error_score", error_score, "'raise' or a number")
        self._data, self._scorers, self._raises = data, scorers, error_score == "raise"
        weights = as_sample_weight(sample_weight, data.n_rows)
        self._weights = [weights_for(scorer, estimator, weights) for scorer in scorers]
        self._failures: dict[int, Exception] = {}
        shape = len(candidates), data.n_splits
        self.scores = np.full((1 + score_training, len(scorers), *shape), np.nan)
        self.fit_seconds, self.score_seconds = np.zeros((2, *shape))

        families = _families(estimator, candidates)
        if data.is_leave_one_out() and not score_training:
            families = list(map(self._after_self_query, families))
        if families := [family for family in families if family.votes]:
            done = data.over_splits(lambda *split: self._on_split(families, *split), n_jobs)
            with progress_bar("Cross-validating", data.n_splits, bool(verbose)) as advance:
                for split, results in enumerate(done):
                    for position, scores, fit_seconds, score_seconds in results:
                        self.scores[:, :, position, split] = scores
                        self.fit_seconds[position, split] = fit_seconds
                        self.score_seconds[position, split] = score_seconds
                    advance(1)
        self._report_failures(candidates, error_score)

    def _on_split(self, families: list[_Family], train: Indices, test: Indices) -> list[Any]:
        data, results = self._data, []
        parts = [test, train][: len(self.scores)]
        targets = [take_rows(data.y, part) for part in parts]
        for family in families:
            start, scores = time.perf_counter(), {}
            with self._recording_failure(family.votes):
                fitted = data.fit(family.estimator, train)
                fitted_at = time.perf_counter()
                scores = dict(self._score_family(family, fitted, train, parts, targets))
            if scores:
                seconds = np.diff([start, fitted_at, time.perf_counter()]) / len(scores)
                results += [(position, each, *seconds) for position, each in scores.items()]
        return results

    def _score_family(
        self, family: _Family, fitted: Any, train: Indices, parts: list[Indices], targets: list[Any]
    ) -> Iterator[tuple[int, Array]]:
        rows = [partial(self._data.rows, fitted, part, train) for part in parts]
        _, last = last_step(fitted)
        search = SharedSearch(last, list(family.votes.values())) if is_plain_knn(last) else None
        prepared = [input_of_last_step(fitted, copied()) for copied in rows if search]
        for position, vote in family.votes.items():
            scores = np.full((len(parts), len(self._scorers)), np.nan)
            with self._recording_failure([position]):
                voter = search.voter(vote) if search else last
                for part, which in np.ndindex(scores.shape):
                    scorer = self._scorers[which]
                    weights = {name: w[parts[part]] for name, w in self._weights[which].items()}
                    with self._recording_failure([position]):
                        if search and is_built_in(scorer):
                            model, X = voter, prepared[part]
                        else:
                            model, X = with_last_step(fitted, voter), rows[part]()
                        scores[part, which] = scorer(model, X, targets[part], **weights)
            yield position, scores

    def _after_self_query(self, family: _Family) -> _Family:
        """Score the leave-one-out candidates that one self-query serves; return the others."""
        data, knn = self._data, family.estimator
        classifies = is_classifier(knn)
        default = get_scorer("accuracy" if classifies else "r2")
        given = [default if scorer is own_score else scorer for scorer in self._scorers]
        scorers = [scorer for scorer in given if isinstance(scorer, PredictionScorer)]
        if not is_plain_knn(knn) or len(scorers) < len(given):
            return family
        served = {p: v for p, v in family.votes.items() if can_leave_itself_out(configured(knn, v))}
        if not served:
            return family
        with self._recording_failure(served):
            start = time.perf_counter()
            search = SharedSearch(clone(knn).fit(data.X, data.y), list(served.values()))
            fitted_at = time.perf_counter()
            for position, vote in served.items():
                with self._recording_failure([position]):
                    predicted = search.voter(vote).predict(None)
                    each = [scorer.each_row(data.y, predicted, classifies) for scorer in scorers]
                    self.scores[0, :, position] = each
            seconds = np.diff([start, fitted_at, time.perf_counter()]) / len(served) / data.n_rows
            self.fit_seconds[list(served)], self.score_seconds[list(served)] = seconds
        return _Family(knn, {p: vote for p, vote in family.votes.items() if p not in served})

    @contextmanager
    def _recording_failure(self, positions: Iterable[int]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._raises:
                raise
            for position in positions:
                self._failures.setdefault(position, error)

    def _report_failures(self, candidates: Sequence[Setting], error_score: Any) -> None:
        if not self._failures:
            return
        position, error = min(self._failures.items())
        cause = f"With {dict(candidates[position])}: " if candidates[position] else ""
        cause += f"{type(error).__name__}: {error}"
        if isinstance(error, RowError):
            cause += " (Rows are counted within a split's training or test part.)"
        failed = np.isnan(self.scores)
        if failed.all():
            kind = TypeError if type(error) in (TypeError, RowTypeError) else ValueError
            raise kind(f"Fitting or scoring failed on every split. {cause}") from error
        self.scores[failed] = error_score
        message = f"{failed.sum()} of {failed.size} scores failed, and are {error_score}. {cause}"
        warnings.warn(FitFailedWarning(message), stacklevel=4)
