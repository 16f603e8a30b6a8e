"""The scores of `nearkin.train` on public tables, beside a tuned kNN's and a random forest's.

    python -m benchmarks.quality FOLDER [--seeds 5] [--only scores weights ...]

FOLDER holds any of the files named in TABLES, as their publishers saved them.
"""

import argparse
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.model_selection import GroupKFold

from benchmarks import peers
from benchmarks.boosting import heading, row, score
from nearkin.model import train
from nearkin.tables import ReadOptions, read_table

PIMA_GAPS = [
    f"{name}=0" for name in ("Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI")
]
BANK = "Bank_Personal_Loan_Modelling.xlsx"
CREDIT = "credit-g.arff"
AIR = "AirQualityUCI.csv"

TABLES = {
    "iris.data": {"target": 5},
    "penguins.csv": {"target": "species"},
    "seeds_dataset.txt": {"target": 8},
    "wdbc-kaggle-data.csv": {"target": "diagnosis"},
    "titanic.csv": {"target": "Survived"},
    "pima-diabetes.csv": {"target": "Outcome", "missing": PIMA_GAPS},
    "winequality-red.csv": {"target": "quality", "task": "classification"},
    "adult.test": {"target": 15},
    CREDIT: {"target": "class"},
    BANK: {"target": "Personal Loan"},
    # Its rows drift, but the peers are scored in random folds.
    AIR: {"target": "CO(GT)", "missing": ["-200"], "time": False},
}


@cache
def read(path):
    return read_table(path, ReadOptions(missing=TABLES[path.name].get("missing", ())))


def summaries(path, seeds, **options):
    return [train(read(path), **TABLES[path.name], **options, seed=s).summary for s in seeds]


def mean_score(path, seeds, **options):
    return np.mean([summary["score"] for summary in summaries(path, seeds, **options)])


def peer_scores(path, summary):
    """Score scikit-learn on the columns that a plain model can use, with duplicates in one fold."""
    table, target = read(path), summary["target"]
    classify = summary["task"] == "classification"
    columns = {}
    for decision in summary["decisions"]:
        column = table.column(decision["name"])
        is_target = column.name == target
        if "weight" not in decision and not is_target:
            continue
        if decision["kind"] == "category" or (is_target and classify):
            columns[column.name] = pd.Series(column.text.tolist()).mask(column.missing)
        else:
            columns[column.name] = (
                column.dates if decision["kind"] == "date" else column.numbers
            )().values
    frame = pd.DataFrame(columns).dropna(subset=target)
    groups = pd.util.hash_pandas_object(frame.drop(columns=target), index=False)
    folds = GroupKFold(5, shuffle=True, random_state=0).split(frame, groups=groups)
    splits = [(frame.iloc[old], frame.iloc[new]) for old, new in folds]
    return [score(peer, target, classify, splits) for peer in (peers.knn, peers.forest)]


def scores(paths, seeds):
    heading("Table", "nearkin", "Plain distance", "Tuned kNN", "Forest")
    rows = []
    for path in paths:
        plain = summaries(path, seeds, distance="plain")
        ours = [mean_score(path, seeds), np.mean([summary["score"] for summary in plain])]
        rows.append([*ours, *peer_scores(path, plain[0])])
        row(path.name, *rows[-1])
    row("Mean", *np.mean(rows, axis=0))


def weights(paths, seeds):
    kinds = ("uniform", "distance", "triangular", "epanechnikov", "gaussian")
    heading("Table", *kinds)
    pins = {"select": False, "scaler": "standard", "p": 1}
    rows = []
    for path in paths:
        rows.append([mean_score(path, seeds, weights=kind, **pins) for kind in kinds])
        row(path.name, *rows[-1])
    row("mean", *np.mean(rows, axis=0))


def rare(paths, seeds):
    heading("Table", "Tuned for", "Accuracy", "Balanced", "Rare class: recall", "F1", "Bars")
    for path in (path for path in paths if path.name in (CREDIT, "pima-diabetes.csv")):
        for scoring in ("accuracy", "balanced_accuracy", "f1"):
            figures = []
            for summary in summaries(path, seeds, scoring=scoring):
                metrics = summary["metrics"]
                rarer = min(metrics["classes"], key=lambda each: each["rows"])
                overall = metrics["accuracy"], metrics["balanced_accuracy"]
                figures.append([*overall, rarer["recall"], rarer["f1"]])
            barred = (path.name, scoring) == (CREDIT, "balanced_accuracy")
            row(path.name, scoring, *np.mean(figures, axis=0), "0.68, recall 0.60" * barred)


def noise(paths, seeds):
    heading("Table", "nearkin", "Plain distance", "`--no-select`", "Bar")
    iris = load_iris(as_frame=True).frame
    for name, columns, bar in (
        ("iris and 20 columns of noise", iris, "0.92"),
        ("20 columns of noise alone", iris[["target"]], "chance, 0.333"),
    ):
        figures = []
        for seed in seeds:
            extra = pd.DataFrame(np.random.default_rng(seed).normal(size=(150, 20)))
            table = pd.concat([extra.add_prefix("noise"), columns], axis=1)
            options = {}, {"distance": "plain"}, {"select": False}
            models = (train(table, seed=seed, **each) for each in options)
            figures.append([model.summary["score"] for model in models])
        row(name, *np.mean(figures, axis=0), bar)


def coverage(paths, seeds):
    """Train on two thirds of the rows, and count how often the others' truth is covered."""
    heading("Table", "Covered, asking 0.9", "Labels a set, or width")
    for path in paths:
        table, options = read(path), TABLES[path.name]
        table = table.take(~table.column(options["target"]).missing)
        figures = []
        for seed in seeds:
            fresh = np.random.default_rng(seed).random(len(table)) < 1 / 3
            model = train(table.take(~fresh), **options, seed=seed)
            result = model.predict(table.take(fresh), coverage=0.9)
            truth = table.take(fresh).column(options["target"])
            if "lower" in result:
                y, low, high = truth.numbers().values, result["lower"], result["upper"]
                figures.append([np.mean((low <= y) & (y <= high)), np.mean(high - low)])
            else:
                sets = [list(map(str, labels)) for labels in result["prediction_set"]]
                covered = [label in labels for label, labels in zip(truth.text, sets, strict=True)]
                figures.append([np.mean(covered), np.mean(list(map(len, sets)))])
        row(path.name, *np.mean(figures, axis=0))


def drift(paths, seeds):
    """Train on the first months of hourly readings, and score on the period that follows."""
    heading("Options", "Score in training", "Score in the next period", "Covered, asking 0.9")
    for table in (read(path) for path in paths if path.name == AIR):
        for name, time in ("None", None), ("`--no-time`", False):
            figures = []
            for end in (len(table) * tenths // 10 for tenths in (5, 6, 7, 8, 9)):
                model = train(table.take(slice(end)), "CO(GT)", time=time)
                later = model.evaluate(table.take(slice(end, end + end // 10)), coverage=0.9)
                figures.append(
                    [model.summary["score"], later["score"], later["coverage"]["covered"]]
                )
            row(name, *np.mean(figures, axis=0))


def main():
    parts = {part.__name__: part for part in (scores, weights, rare, noise, coverage, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Each table has its notes.
    paths = [path for name in TABLES if (path := arguments.folder / name).exists()]
    if not paths:
        parser.error(f"{arguments.folder} holds none of: {', '.join(TABLES)}")
    for name in arguments.only:
        parts[name](paths, range(arguments.seeds))


if __name__ == "__main__":
    main()
