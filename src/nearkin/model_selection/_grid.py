"""Choose parameters by cross-validating every combination."""

import numbers
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from itertools import product
from typing import Any, Self

import numpy as np

from nearkin.base._estimator import Estimator, available_if, estimator_type, with_parameters
from nearkin.base._validation import Array, bad_parameter, check_choice, is_whole
from nearkin.model_selection._dataset import Dataset
from nearkin.model_selection._evaluation import Evaluation, configured
from nearkin.model_selection._scoring import get_scorer, get_scorers


def _best_has(method: str) -> Callable[[Any], bool]:
    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(f"With refit=False there is no fitted estimator to {method} with.")
        return hasattr(getattr(search, "best_estimator_", search.estimator), method)

    return check


@with_parameters
class GridSearchCV(Estimator):
    """Cross-validate every combination of parameters, then refit the best on all rows.

    When the estimator is a nearkin kNN, alone or last in a pipeline, all values of ``n_neighbors``,
    ``weights``, ``class_weight`` and ``tie_break`` share one search in each fold. The scores are
    exactly those of refitting each.

    Parameters
    ----------
    estimator : estimator or pipeline
    param_grid : dict from parameter name to values, or a list of such dicts
    scoring : str, callable, list or dict, optional
        As for `cross_val_score`; or several, as a list of names or a dict from name to scorer.
    refit : bool, str or callable, default=True
        Whether to fit the best setting on all rows. With several scorers, the name of the one that
        decides. A function gets ``cv_results_`` and returns the position of its choice.
    cv, n_jobs, verbose, error_score
        As for `cross_val_score`. A setting with a NaN score ranks last, and if all have one, that
        is an error.
    return_train_score : bool, default=False

    Attributes
    ----------
    cv_results_ : dict of arrays
        An entry for each setting: ``params``, ``mean_test_score``, ``std_test_score``,
        ``rank_test_score``, each split's score and the times. ``pandas.DataFrame`` takes it.
    best_params_, best_score_, best_index_
        Of equal scores, the first in the grid wins. ``best_score_`` flatters, as it was the
        highest of many: score the search on rows that it never saw.
    best_estimator_, refit_time_
        Only with ``refit``.
    n_splits_, scorer_, multimetric_

    Examples
    --------
    >>> from nearkin import KNeighborsClassifier
    >>> X, y = [[0], [1], [2], [3], [8], [9]], list("aaaabb")
    >>> GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 1]}, cv=2).fit(X, y).best_params_
    {'n_neighbors': 1}
    """

    estimator: Any
    param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]]
    _: KW_ONLY
    scoring: Any = None
    n_jobs: int | None = None
    refit: bool | str | Callable[[dict[str, Any]], int] = True
    cv: Any = None
    verbose: int = 0
    error_score: float | str = np.nan
    return_train_score: bool = False

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Run the search. ``groups`` goes to the splitter, and ``params`` to each ``fit``.

        As in scikit-learn, ``sample_weight`` weights the scores too. Weights for one step of a
        pipeline, given as ``step__sample_weight``, do not.
        """
        candidates = _combinations(self.param_grid)
        several = get_scorers(self.scoring)
        scorers = several or {"score": get_scorer(self.scoring)}
        if several and self.refit and not callable(self.refit):
            check_choice("refit", self.refit, [*several, False])
        data = Dataset(self.estimator, X, y, groups, self.cv, params)
        evaluation = Evaluation(
            self.estimator,
            candidates,
            data,
            list(scorers.values()),
            error_score=self.error_score,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            score_training=self.return_train_score,
            sample_weight=params.get("sample_weight"),
        )
        results = _results(candidates, list(scorers), evaluation)
        best = self._choose(results, bool(several))

        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if self.refit:
            start = time.perf_counter()
            self.best_estimator_ = configured(self.estimator, best["best_params_"])
            self.best_estimator_.fit(X, y, **params)
            self.refit_time_ = time.perf_counter() - start
        vars(self).update(best)
        self.cv_results_ = results
        self.n_splits_ = data.n_splits
        self.multimetric_ = bool(several)
        self.scorer_: Any = several or scorers["score"]
        return self

    def _choose(self, results: dict[str, Any], several: bool) -> dict[str, Any]:
        """Return the attributes that describe the best setting."""
        best: dict[str, Any] = {}
        if callable(self.refit):
            index = self.refit(results)
            if not (is_whole(index) and 0 <= index < len(results["params"])):
                raise ValueError(f"refit returned {index!r}, which is no position in cv_results_.")
        elif several and not self.refit:
            return best
        else:
            means = results[f"mean_test_{self.refit if several else 'score'}"]
            if np.isnan(means).all():
                raise ValueError(
                    "No setting has a score on every split, so none is best. The warnings say why; "
                    "error_score='raise' stops at the first failure."
                )
            index = int(np.nanargmax(means))
            best["best_score_"] = float(means[index])
        return best | {"best_index_": index, "best_params_": results["params"][index]}

    def _best(self) -> Any:
        self._require_fitted()
        return self.best_estimator_

    @available_if(_best_has("predict"))
    def predict(self, X: Any, **params: Any) -> Any:
        """Predict with the best estimator."""
        return self._best().predict(X, **params)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Return the best estimator's class probabilities."""
        return self._best().predict_proba(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Return the best estimator's decision values."""
        return self._best().decision_function(X)

    @available_if(_best_has("transform"))
    def transform(self, X: Any) -> Any:
        """Transform with the best estimator."""
        return self._best().transform(X)

    @available_if(_best_has("fit"))
    def score(self, X: Any, y: Any = None) -> Any:
        """Score the best estimator by ``scoring``."""
        best = self._best()
        if self.multimetric_ and callable(self.refit):
            return {name: scorer(best, X, y) for name, scorer in self.scorer_.items()}
        return (self.scorer_[self.refit] if self.multimetric_ else self.scorer_)(best, X, y)

    def __getattr__(self, name: str) -> Any:
        """Take the classes and the input's description from the best estimator."""
        if name not in ("classes_", "n_features_in_", "feature_names_in_"):
            return object.__getattribute__(self, name)  # Raises again, with its own reason.
        return getattr(self._best(), name)

    @property
    def _estimator_type(self) -> str | None:
        return estimator_type(self.estimator)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import get_tags

        return get_tags(self.estimator)


def _combinations(param_grid: Any) -> list[dict[str, Any]]:
    """Return the settings, with names in sorted order and the last varying fastest."""
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    if not (isinstance(grids, Sequence) and grids and all(isinstance(g, Mapping) for g in grids)):
        raise bad_parameter("param_grid", param_grid, "a dict of lists, or a list of such dicts")
    candidates = []
    for grid in grids:
        names = sorted(grid)
        for name, values in grid.items():
            listed = isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
            if not listed or not len(values):
                raise bad_parameter(f"param_grid[{name}]", values, "a list of at least one value")
        combinations = product(*(grid[name] for name in names))
        candidates += [dict(zip(names, values, strict=True)) for values in combinations]
    return candidates


def _results(
    candidates: list[dict[str, Any]], scorer_names: list[str], evaluation: Evaluation
) -> dict[str, Any]:
    results: dict[str, Any] = {}

    def summarize(name: str, table: Array) -> None:
        results[f"mean_{name}"], results[f"std_{name}"] = table.mean(axis=1), table.std(axis=1)

    summarize("fit_time", evaluation.fit_seconds)
    summarize("score_time", evaluation.score_seconds)
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(name, candidates)
    results["params"] = candidates
    for which, scorer in enumerate(scorer_names):
        for part, table in zip(("test", "train"), evaluation.scores[:, which], strict=False):
            results |= {f"split{i}_{part}_{scorer}": scores for i, scores in enumerate(table.T)}
            summarize(f"{part}_{scorer}", table)
            if part == "test":
                losses = -results[f"mean_test_{scorer}"]  # NaN sorts last.
                results[f"rank_test_{scorer}"] = np.sort(losses).searchsorted(losses) + 1
    return results


def _parameter_column(name: str, candidates: list[dict[str, Any]]) -> Array:
    """Return a parameter's values, masked for the settings that lack it."""
    values = [params.get(name, 0) for params in candidates]
    are_numbers = all(isinstance(value, numbers.Real) for value in values)
    column = np.array(values) if are_numbers else np.fromiter(values, dtype=object)
    return np.ma.MaskedArray(column, mask=[name not in params for params in candidates])
