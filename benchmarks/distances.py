"""Haversine, sparse rows and the other metrics, beside scikit-learn: fit, then query, all cores."""

import functools
import re
import sys
import sysconfig
import warnings
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from benchmarks.datasets import cities, fashion, mlbench
from benchmarks.timing import best_of
from nearkin import Index

K = 10


def places():
    X = np.column_stack(cities())
    return X[:150_000], X[150_000:]


@functools.cache
def paragraphs():
    """TF-IDF of real text that is at hand: the longer paragraphs of Python's standard library."""
    root = Path(sysconfig.get_path("stdlib"))
    files = sorted(path for path in root.rglob("*.py") if "-packages" not in str(path))
    blocks = (re.split(r"\n\s*\n", path.read_text("utf-8", "replace")) for path in files)
    texts = [text for block in blocks for text in block if len(text.split()) >= 20]
    order = np.random.default_rng(0).permutation(len(texts))[:52_000]
    X = TfidfVectorizer().fit_transform(texts[i] for i in order)
    X.sort_indices()
    return X[2000:], X[:2000]


@functools.cache
def letter():
    X, _ = mlbench("LetterRecognition")
    return X[:16_000], X[16_000:18_000]


@functools.cache
def silhouettes():
    X, _, Q, _ = fashion()
    return X[:20_000] > 127, Q[:200] > 127


WORKLOADS = [
    ("haversine", "cities", places, 10),
    ("cosine", "sparse TF-IDF", paragraphs, 3),
    ("euclidean", "sparse TF-IDF", paragraphs, None),
    ("manhattan", "sparse TF-IDF", paragraphs, None),
    *[
        (metric, "Letter", letter, None)
        for metric in ("seuclidean", "mahalanobis", "correlation", "hamming", "canberra")
    ],
    ("hamming", "Fashion-MNIST as bits", silhouettes, None),
    ("jaccard", "Fashion-MNIST as bits", silhouettes, None),
]


def compare(metric, X, Q):
    """Return the seconds of scikit-learn and of nearkin, whose distances must agree."""
    params = Index(X, metric).metric_params  # scikit-learn fits none itself
    if metric == "mahalanobis":
        params = {"VI": np.linalg.inv(params["V"])}
    found = {}

    def theirs():
        model = NearestNeighbors(metric=metric, metric_params=params, n_jobs=-1)
        found["theirs"] = model.fit(X).kneighbors(Q, K)[0]

    def ours():
        found["ours"] = Index(X, metric).query(Q, K)[0]

    seconds = best_of(theirs, repeats=2), best_of(ours)
    np.testing.assert_allclose(found["ours"], found["theirs"], atol=1e-6)
    return seconds


def main(metrics):
    warnings.filterwarnings("ignore", "Data was converted")
    print(
        "| Metric | Data | Rows x columns, queries | scikit-learn, s | nearkin, s | Ratio | Bar |"
    )
    print("|---|---|---|---|---|---|---|")
    for metric, name, load, bar in WORKLOADS:
        if metrics and metric not in metrics:
            continue
        X, Q = load()
        theirs, ours = compare(metric, X, Q)
        size = f"{X.shape[0]:,} x {X.shape[1]:,}, {Q.shape[0]:,}"
        figures = f"{theirs:.3g} | {ours:.3g} | {theirs / ours:.1f}x | {f'{bar}x' if bar else ''}"
        print(f"| {metric} | {name} | {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
