"""The imputer, the outlier factor and one-row prediction, beside scikit-learn's."""

import timeit
import tracemalloc

import numpy as np
from sklearn import impute, neighbors

from benchmarks.datasets import mlbench
from benchmarks.timing import best_of
from nearkin import estimators


def standardized(name):
    X, _ = mlbench(name)
    return (X - X.mean(axis=0)) / X.std(axis=0)


def letter_with_gaps():
    X = standardized("LetterRecognition")
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    return X


def imputer():
    X = letter_with_gaps()
    theirs = best_of(lambda: impute.KNNImputer().fit_transform(X), repeats=1)
    return theirs, best_of(lambda: estimators.KNNImputer().fit_transform(X))


def outlier_factor():
    X = standardized("Shuttle")
    theirs = best_of(lambda: neighbors.LocalOutlierFactor(n_jobs=-1).fit_predict(X), repeats=1)
    return theirs, best_of(lambda: estimators.LocalOutlierFactor().fit_predict(X))


def one_row():
    rng = np.random.default_rng(0)
    X, y, row = rng.random((1000, 3)), rng.integers(0, 3, 1000), rng.random((1, 3))

    def seconds(library, calls):
        model = library.KNeighborsClassifier().fit(X, y)
        return min(timeit.repeat(lambda: model.predict(row), number=calls, repeat=7)) / calls

    return seconds(neighbors, 100), seconds(estimators, 5000)


def imputer_peak(X):
    """Return the most bytes that NumPy held at once. The core keeps no table of distances."""
    tracemalloc.start()
    estimators.KNNImputer().fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    print("| Workload | scikit-learn, s | nearkin, s | Ratio | Bar |\n|---|---|---|---|---|")
    for name, workload, bar in (
        ("KNeighborsClassifier.predict, one row on 1,000 x 3", one_row, 50),
        ("LocalOutlierFactor on Shuttle", outlier_factor, 10),
        ("KNNImputer on Letter, 10% missing", imputer, 20),
    ):
        theirs, ours = workload()
        print(f"| {name} | {theirs:.3g} | {ours:.3g} | {theirs / ours:.1f}x | {bar}x |", flush=True)
    print("\n| KNNImputer on Letter, rows | Peak of NumPy's memory, MB |\n|---|---|")
    X = letter_with_gaps()
    for n_rows in (5000, 10_000, 20_000):
        print(f"| {n_rows:,} | {imputer_peak(X[:n_rows]) / 1e6:.1f} |")


if __name__ == "__main__":
    main()
