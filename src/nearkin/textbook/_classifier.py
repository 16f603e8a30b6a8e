"""k-nearest-neighbour classification by a linear scan."""

from collections import Counter
from typing import Any, Self

from nearkin.textbook._points import Point, as_points, check_k, distance


class KNNClassify:
    """Measure the distance to every training point, and let the nearest k vote.

    A tied vote goes to the class with the nearest member.

    Parameters
    ----------
    k : int, default=5
    p : float, default=2
        The power of the Minkowski distance.

    Examples
    --------
    >>> KNNClassify(k=3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"]).predict_y([[1.5]])
    ['a']
    """

    def __init__(self, k: int = 5, p: float = 2) -> None:
        self.k = k
        self.p = p
        self._points: list[Point] = []
        self._labels: list[Any] = []

    def fit(self, X: Any, y: Any) -> Self:
        """Remember the training points and their labels. There is nothing else to learn."""
        points = as_points(X)
        labels = _as_labels(y, len(points))
        check_k(self.k, len(points))
        if not self.p > 0:
            raise ValueError(f"p must be above 0, not {self.p}.")
        self._points, self._labels = points, labels
        return self

    def predict_y(self, X: Any) -> list[Any]:
        """Return the predicted label of each point in X."""
        if not self._points:
            raise ValueError("There are no training points yet. Call fit first.")
        return [self._vote(query) for query in as_points(X, len(self._points[0]))]

    def score(self, X: Any, y: Any) -> float:
        """Return the share of the points in X that are predicted right."""
        predicted = self.predict_y(X)
        pairs = zip(predicted, _as_labels(y, len(predicted)), strict=True)
        return sum(1 for guess, label in pairs if guess == label) / len(predicted)

    def _vote(self, query: Point) -> Any:
        distances = [distance(query, point, self.p) for point in self._points]
        # Sorting is stable, so of two equally distant points the earlier comes first.
        nearest = sorted(range(len(distances)), key=lambda row: distances[row])[: self.k]
        votes = Counter(self._labels[row] for row in nearest)
        # Of equal counts this takes the class counted first: the one with the nearest member.
        return votes.most_common(1)[0][0]


def _as_labels(y: Any, n_points: int) -> list[Any]:
    labels = list(y.tolist() if hasattr(y, "tolist") else y)
    if len(labels) != n_points or not labels:
        raise ValueError(f"There are {n_points} points and {len(labels)} labels. Give one each.")
    return labels
