"""Accuracy on iris, Satellite and Fashion-MNIST, beside the figures expected of exact kNN."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.datasets import fashion, mlbench
from nearkin import KNeighborsClassifier
from nearkin.model_selection import ShuffleSplit, cross_val_score
from nearkin.preprocessing import StandardScaler

IRIS = Path(__file__).parents[1] / "examples" / "iris.csv"
SATELLITE_TRAINING_ROWS = 4435


def scores() -> Iterator[tuple[str, float, float]]:
    cells = np.loadtxt(IRIS, dtype=str, delimiter=",", skiprows=1)
    X, y = cells[:, :4].astype(float), cells[:, 4]
    splits = ShuffleSplit(200, test_size=0.2, random_state=0)
    mean = cross_val_score(KNeighborsClassifier(5), X, y, cv=splits).mean()
    yield "Iris, unscaled, mean of 200 splits of 80/20", mean, 0.97

    X, y = mlbench("Satellite")
    train, test = slice(SATELLITE_TRAINING_ROWS), slice(SATELLITE_TRAINING_ROWS, None)
    score = KNeighborsClassifier(5).fit(X[train], y[train]).score(X[test], y[test])
    yield "Satellite, unscaled, first 4,435 rows to train", score, 0.905

    X, y, X_test, y_test = fashion()
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    for p, expected in [(1, 0.8625), (2, 0.8535)]:
        score = KNeighborsClassifier(5, p=p, weights="distance").fit(X, y).score(X_test, y_test)
        yield f"Fashion-MNIST, standardised, distance weights, p = {p}", score, expected


def main() -> None:
    print("| Data, with k = 5 | Accuracy | Expected |\n|---|---|---|")
    for name, score, expected in scores():
        print(f"| {name} | {score:.4f} | {expected} |", flush=True)


if __name__ == "__main__":
    main()
