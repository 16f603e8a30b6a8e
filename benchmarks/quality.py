"""The scores of `nearkin.train` on public tables, beside a tuned kNN's and a random forest's.

    python -m benchmarks.quality FOLDER [--seeds 5] [--only scores weights rare noise coverage]

FOLDER holds any of the files named in TABLES, as their publishers saved them.
"""

import argparse
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

from nearkin.model import train
from nearkin.tables import ReadOptions, read_table

PIMA_GAPS = [
    f"{name}=0" for name in ("Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI")
]
BANK = "Bank_Personal_Loan_Modelling.xlsx"
CREDIT = "credit-g.arff"

# The options, then two reference scores from scikit-learn on 5 outer folds with duplicates kept
# together: kNN (median, standardise, one-hot; k, p and weights tuned inside) and a 100-tree forest.
TABLES = {
    "iris.data": ({"target": 5}, 0.954, 0.953),
    "penguins.csv": ({"target": "species"}, 0.991, 0.991),
    "seeds_dataset.txt": ({"target": 8}, 0.910, 0.910),
    "wdbc-kaggle-data.csv": ({"target": "diagnosis"}, 0.968, 0.961),
    "titanic.csv": ({"target": "Survived"}, 0.806, 0.815),
    "pima-diabetes.csv": ({"target": "Outcome", "missing": PIMA_GAPS}, 0.773, 0.764),
    "winequality-red.csv": ({"target": "quality", "task": "classification"}, 0.584, 0.618),
    "adult.test": ({"target": 15}, 0.830, 0.843),
    CREDIT: ({"target": "class"}, 0.758, 0.780),
    BANK: ({"target": "Personal Loan"}, 0.960, 0.988),
    "AirQualityUCI.csv": ({"target": "CO(GT)", "missing": ["-200"]}, 0.918, 0.914),
}


@cache
def read(path):
    return read_table(path, ReadOptions(missing=TABLES[path.name][0].get("missing", ())))


def summaries(path, seeds, **options):
    return [train(read(path), **TABLES[path.name][0], **options, seed=s).summary for s in seeds]


def mean_score(path, seeds, **options):
    return np.mean([summary["score"] for summary in summaries(path, seeds, **options)])


def heading(*names):
    print("\n| " + " | ".join(names) + " |\n|" + "---|" * len(names))


def row(*cells):
    texts = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def scores(paths, seeds):
    heading("Table", "nearkin", "`--no-select`", "Reference kNN", "Forest", "Bar")
    rows = []
    for path in paths:
        _, knn, forest = TABLES[path.name]
        rows.append([mean_score(path, seeds), mean_score(path, seeds, select=False), knn, forest])
        row(path.name, *rows[-1], 0.975 if path.name == BANK else knn - 0.03)
    means = np.mean(rows, axis=0)
    row("mean", *means, means[2])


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
    heading("Table", "nearkin", "`--no-select`", "Bar")
    iris = load_iris(as_frame=True).frame
    for name, columns, bar in (
        ("iris and 20 columns of noise", iris, "0.92"),
        ("20 columns of noise alone", iris[["target"]], "chance, 0.333"),
    ):
        figures = []
        for seed in seeds:
            extra = pd.DataFrame(np.random.default_rng(seed).normal(size=(150, 20)))
            table = pd.concat([extra.add_prefix("noise"), columns], axis=1)
            models = (train(table, select=select, seed=seed) for select in (True, False))
            figures.append([model.summary["score"] for model in models])
        row(name, *np.mean(figures, axis=0), bar)


def coverage(paths, seeds):
    """Train on two thirds of the rows, and count how often the others' truth is covered."""
    heading("Table", "Covered, asking 0.9", "Labels a set, or width")
    for path in paths:
        table, options = read(path), TABLES[path.name][0]
        table = table.take(~table.column(options["target"]).missing)
        figures = []
        for seed in seeds:
            fresh = np.random.default_rng(seed).random(len(table)) < 1 / 3
            model = train(table.take(~fresh), **options, seed=seed)
            with warnings.catch_warnings(action="ignore"):  # A rare category may be unseen.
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


def main():
    parts = {part.__name__: part for part in (scores, weights, rare, noise, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    paths = [path for name in TABLES if (path := arguments.folder / name).exists()]
    if not paths:
        parser.error(f"{arguments.folder} holds none of: {', '.join(TABLES)}")
    for name in arguments.only:
        parts[name](paths, range(arguments.seeds))


if __name__ == "__main__":
    main()
