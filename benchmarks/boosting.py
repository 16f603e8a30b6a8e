"""`nearkin.train`, with no option but the task, beside CatBoost with its defaults.

    python -m benchmarks.boosting [FOLDER] [--only TABLE ...] [--jobs N]

FOLDER holds Parquet files of shuffled rows, each with a column "target". The last quarter of each
is predicted from the rest. With no folder, the tables are the small ones of `benchmarks.tables`.
Each job has one thread, and times are CPU seconds.
"""

import argparse
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from benchmarks import peers, tables
from benchmarks.timing import cpu_timed
from nearkin import train

SHOWN, COLUMNS, QUERIES = 5, 5, 1500


def fit(rows, y, classify, **options):
    task = "classification" if classify else "regression"
    return train(rows.assign(**{y.name: y}), y.name, task=task, **options)


def nearkin(rows, y, new, classify):
    # The folds only give train's own score, and don't change the model.
    predicted = fit(rows, y, classify, folds=2).predict(new)["prediction"]
    return predicted.astype(str) if classify else predicted


def catboost(rows, y, new, classify):
    return np.ravel(peers.catboost(rows, y, classify).predict(peers.for_catboost(new)))


def score(method, target, classify, splits):
    """Return the accuracy or R² of all the splits' predictions together."""
    truth, predicted = [], []
    for old, new in splits:
        rows, new_rows = (part.drop(columns=target) for part in (old, new))
        predicted.extend(method(rows, old[target], new_rows, classify))
        truth.extend(new[target])
    return float((accuracy_score if classify else r2_score)(truth, predicted))


def small(problem):
    frame, classify = tables.load(problem), problem.task == "classification"
    methods = nearkin, catboost
    return [score(each, problem.target, classify, tables.quarters(frame)) for each in methods]


def error(truth, answers, classes):
    """Return the RMSE of amounts, 1 - AUC of two classes, or the log loss of more."""
    if classes is None:
        return float(np.sqrt(np.mean((truth - answers) ** 2)))
    is_true = truth[:, None] == classes
    if len(classes) == 2:
        return 1 - roc_auc_score(is_true[:, 1], answers[:, 1])
    return float(-np.log(np.maximum((answers * is_true).sum(axis=1), 1e-4)).mean())


def unlikeness(model, rows, new):
    """Return how far the shown neighbours are from a row, where a random row would be at 1.

    That is the mean, over the most important columns, of the gap in rank or of differing labels.
    """
    found = model.predict(new[:QUERIES], neighbors=SHOWN)
    nearest = np.column_stack([found[f"neighbor_{n + 1}"] for n in range(SHOWN)]).astype(int) - 1
    decisions = sorted(model.summary["decisions"], key=lambda each: -each.get("importance", 0))
    gaps = []
    for name in (each["name"] for each in decisions[:COLUMNS]):
        both = pd.concat([rows[name], new[name][:QUERIES]])
        is_number = pd.api.types.is_numeric_dtype(both)
        cells = both.rank().to_numpy() if is_number else pd.factorize(both)[0]
        pairs = abs(cells[nearest] - cells[len(rows) :, None]), abs(np.diff(cells))
        near, random = (np.nanmean(each if is_number else each > 0) for each in pairs)
        gaps.append(near / random)
    return float(np.mean(gaps))


def large(path):
    rows = pd.read_parquet(path)
    y, cut = rows.pop("target"), len(rows) * 3 // 4
    (rows, new), (y, truth) = ((each[:cut], each[cut:]) for each in (rows, y))
    classify = not pd.api.types.is_numeric_dtype(y)
    theirs, their_seconds = cpu_timed(peers.catboost, rows, y, classify)
    ours, seconds = cpu_timed(train, rows.assign(target=y), "target")
    found, classes = ours.predict(new), theirs.classes_ if classify else None
    answers = [found["prediction"], theirs.predict(peers.for_catboost(new))]
    if classify:
        answers = [np.column_stack([found[f"probability_{label}"] for label in classes])]
        answers.append(theirs.predict_proba(peers.for_catboost(new)))
    ours_error, their_error = (error(truth.to_numpy(), each, classes) for each in answers)
    figures = their_error, ours_error / their_error, their_seconds, seconds
    return len(rows), *figures, unlikeness(ours, rows, new)


def heading(*names):
    print("\n| " + " | ".join(names) + " |\n|" + "---|" * len(names))


def row(*cells):
    texts = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_small(name, problems, results):
    heading(f"Table ({name})", "nearkin", "CatBoost")
    figures = []
    for problem, scores in zip(problems, results, strict=True):
        figures.append(scores)
        row(problem.name, *scores)
    row("Mean", *np.mean(figures, axis=0))
    row("Median", *np.median(figures, axis=0))
    gains = np.subtract(*np.transpose(figures))
    print(f"\nWon {sum(gains > 0)} and lost {sum(gains < 0)}, by {-gains.min():.3f} at worst.")


def print_large(paths, results):
    names = "Training rows", "CatBoost's error", "nearkin's, over that", "CatBoost (s)"
    heading("Table", *names, "nearkin (s)", "Neighbours' gap")
    figures = []
    for path, (n, theirs, ratio, *seconds, gap) in zip(paths, results, strict=True):
        figures.append([ratio, *seconds])
        times = (f"{each:.0f}" for each in seconds)
        row(path.stem, f"{n:,}", f"{theirs:,.4g}", ratio, *times, f"{gap:.2f}")
    ratios, theirs, ours = np.transpose(figures)
    print(
        f"\nGeometric mean {np.exp(np.log(ratios).mean()):.3f}, median {np.median(ratios):.3f}, "
        f"worst {ratios.max():.3f}; won {sum(ratios < 1)} and lost {sum(ratios > 1)}; "
        f"{ours.sum() / theirs.sum():.2f} times CatBoost's time."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    quiet = {"initializer": warnings.simplefilter, "initargs": ("ignore",)}  # Tables have notes.
    with ProcessPoolExecutor(arguments.jobs, **quiet) as pool:
        if arguments.folder:
            paths = sorted(arguments.folder.glob("*.parquet"))
            paths = [path for path in paths if path.stem in (arguments.only or [path.stem])]
            if not paths:
                parser.error(f"{arguments.folder} holds no such Parquet file")
            return print_large(paths, pool.map(large, paths))
        runs = []
        for name, problems in tables.SETS.items():
            if problems := [p for p in problems if p.name in (arguments.only or [p.name])]:
                runs.append((name, problems, pool.map(small, problems)))
        for run in runs:
            print_small(*run)
    return None


if __name__ == "__main__":
    main()
