"""`nearkin.train`, with no option but the task, beside a forest, LightGBM and CatBoost.

    python -m benchmarks.boosting [--sets development further held-out] [--only TABLE ...] [--fresh]

Each quarter of a table is predicted from the other three, and the score is the accuracy or R² of
those predictions together. The other columns' scores are kept in benchmarks/data, and
--fresh measures them again.
"""

import argparse
import json
import warnings

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from benchmarks import peers, tables
from benchmarks.datasets import CACHE
from nearkin import train

PEERS = {"Forest": peers.forest, "LightGBM": peers.lightgbm, "CatBoost": peers.catboost}


def nearkin(rows, y, new, classify, **options):
    task = "classification" if classify else "regression"
    with warnings.catch_warnings(action="ignore"):  # A rare category may be unseen.
        # The folds only give train's own score, and don't change the model.
        model = train(rows.assign(**{y.name: y}), y.name, task=task, folds=2, **options)
        predicted = model.predict(new)["prediction"]
    return predicted.astype(str) if classify else predicted


def plain(*arguments):
    return nearkin(*arguments, distance="plain")


def score(method, target, classify, splits):
    truth, predicted = [], []
    for old, new in splits:
        rows, new_rows = (part.drop(columns=target) for part in (old, new))
        predicted.extend(method(rows, old[target], new_rows, classify))
        truth.extend(new[target])
    return float((accuracy_score if classify else r2_score)(truth, predicted))


def scored(method, problem, keep=False):
    path = CACHE / "scores" / f"{problem.name}-{method.__name__}.json"
    if keep and path.exists():
        return json.loads(path.read_text())
    frame, classify = tables.load(problem), problem.task == "classification"
    result = score(method, problem.target, classify, tables.quarters(frame))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result))
    return result


def heading(*names):
    print("\n| " + " | ".join(names) + " |\n|" + "---|" * len(names))


def row(*cells):
    texts = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=tables.SETS, default=list(tables.SETS))
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--fresh", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.sets:
        problems = [p for p in tables.SETS[name] if p.name in (arguments.only or [p.name])]
        if not problems:
            continue
        heading(f"Table ({name})", "nearkin", "Plain distance", *PEERS)
        figures = []
        for problem in problems:
            theirs = [
                scored(peer, problem, not arguments.fresh) for peer in (plain, *PEERS.values())
            ]
            figures.append([scored(nearkin, problem), *theirs])
            row(f"{problem.package} {problem.name}", *figures[-1])
        figures = np.array(figures)
        row("Mean", *figures.mean(axis=0))
        ours = figures[:, 0]
        print(
            f"\nMedian less CatBoost {np.median(ours - figures[:, -1]):+.4f}; worst less the best "
            f"peer {min(ours - figures[:, 2:].max(axis=1)):+.3f}; worst less the plain distance "
            f"{min(ours - figures[:, 1]):+.3f}."
        )


if __name__ == "__main__":
    main()
