"""Classification by a vote of the neighbours."""

from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Literal, Self

from nearkin.base._estimator import with_parameters
from nearkin.base._validation import Array
from nearkin.estimators._labels import (
    Labels,
    encode_outputs,
    join,
    per_output,
    read_labels,
    weigh_classes,
)
from nearkin.estimators._predictor import KPredictor, Predictor, Votes
from nearkin.estimators._voting import ClassWeights, Vote
from nearkin.estimators._weights import Weights
from nearkin.metrics import accuracy_score

TieBreak = Literal["label", "nearest"]


class Classifier(Predictor):
    """A predictor of classes, from neighbours of either kind."""

    class_weight: Any
    tie_break: str
    _outputs: list[Labels]
    _estimator_type = "classifier"

    def _as_targets(self, y: Any) -> Array:
        return read_labels(y)

    def _split(self, targets: Array) -> list[Labels]:
        return encode_outputs(targets)

    def _check_outputs(self, outputs: list[Labels]) -> None:
        self._class_weights(outputs)

    def _keep(self, outputs: list[Labels], sample_weight: Array | None = None) -> None:
        if sample_weight is not None:
            outputs = [labels.sized_by(sample_weight) for labels in outputs]
        super()._keep(outputs, sample_weight)
        self.classes_ = self._per_output([labels.classes for labels in outputs])

    def _per_output(self, results: list[Array]) -> Any:
        return results if self.outputs_2d_ else results[0]

    def _class_weights(self, outputs: list[Labels]) -> list[ClassWeights | None]:
        given = per_output("class_weight", self.class_weight, len(outputs))
        return list(map(weigh_classes, given, outputs))

    def _vote(self, output: Labels, targets: Array, weights: Array | None) -> Vote:
        return Vote(targets, weights, len(output.classes))

    def _predict_from(self, votes: Votes) -> Array:
        if self.class_weight is None and not self.outputs_2d_:  # The usual case, kept quick.
            labels: Labels = votes[0][0]
            return labels.classes.take(votes[0][1].winners(None, self.tie_break))
        each = zip(votes, self._class_weights([labels for labels, _ in votes]), strict=True)
        return self._stacked([o.classes.take(v.winners(w, self.tie_break)) for (o, v), w in each])

    def _shares_from(self, votes: Votes) -> list[Array]:
        each = zip(votes, self._class_weights([labels for labels, _ in votes]), strict=True)
        return [vote.shares(class_weights) for (_, vote), class_weights in each]

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows X whose labels y are all predicted right."""
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@with_parameters
class KNeighborsClassifier(KPredictor, Classifier):
    """Predict the class that wins a vote among the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default 5
    weights : str or callable, default "uniform"
        "uniform"; "distance", the inverse of the distance; the kernels "triangular",
        "epanechnikov" and "gaussian", scaled by the distance to neighbour k + 1; or a function from
        an array of distances to weights of the same shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, recall
        As for `NearestNeighbors`.
    tie_break : {"label", "nearest"}, default "label"
        A tied vote goes to the class that sorts first, or to the one with the nearest member.
    class_weight : "balanced", mapping or list of them, optional
        Multiplies each class's vote: by the inverse of its number of training rows (their total
        ``sample_weight``), or by the mapping's value (1 if it has none). A list has an entry for
        each output.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
        The sorted labels: the columns of `predict_proba`.
    outputs_2d_ : bool
        Whether y had several columns. The other attributes are those of `NearestNeighbors`.

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    >>> model.predict([[1.1]]).tolist()
    ['a']
    """

    n_neighbors: int = 5
    _: KW_ONLY
    weights: Weights = "uniform"
    tie_break: TieBreak = "label"
    class_weight: Any = None
    recall: float | None = None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add training rows. Predictions are then those of one `fit` on all rows so far.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. y may hold classes that are new.
        classes : array-like, or a list of them for several outputs, optional
            All the classes that y may hold. Each gets its column in `predict_proba` at once.
        """
        return self._partial_fit(
            X, y, sample_weight, partial(encode_outputs, classes=classes), join
        )

    def predict(self, X: Any) -> Array:
        """Return each query's class, in shape (queries,) or (queries, outputs).

        X of None stands for the training rows, each with itself left out.
        """
        predicted: Array = self._answer(X, Classifier._predict_from)
        return predicted

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote: (queries, classes), in a list if y was 2-D."""
        return self._per_output(self._answer(X, Classifier._shares_from))
