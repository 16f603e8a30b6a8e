"""Choose k, p and the weighting by cross-validation, then score on rows that played no part."""

import matplotlib.pyplot as plt
import numpy as np

from nearkin import KNeighborsClassifier, Pipeline, metrics, plots
from nearkin.model_selection import GridSearchCV, RepeatedStratifiedKFold, train_test_split
from nearkin.preprocessing import StandardScaler

# Made-up data: two classes on either side of a wave, blurred by noise.
rng = np.random.default_rng(1)
X = rng.uniform(-3, 3, size=(600, 2))
y = np.where(X[:, 1] > 2 * np.sin(1.5 * X[:, 0]) + rng.normal(0, 1.3, size=600), "above", "below")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
grid = {
    "knn__n_neighbors": range(1, 150, 4),
    "knn__p": [1, 2],
    "knn__weights": ["uniform", "distance"],
}
folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
search = GridSearchCV(model, grid, cv=folds).fit(X_train, y_train)
print(search.best_params_)
print(f"best cross-validated accuracy: {search.best_score_:.3f}")
print(f"accuracy on the test rows: {search.score(X_test, y_test):.3f}")

_, maps = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained", num="noise-and-blur")
for ax, k in zip(maps, [1, 13, 249], strict=True):
    model.set_params(knn__n_neighbors=k).fit(X_train, y_train)
    plots.plot_decision_regions(model, X_train, y_train, resolution=200, ax=ax)
    ax.set_title(f"k = {k}")

_, (curves, roc, pr) = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained", num="tuning")
plots.plot_score_against_k(search, ax=curves)
positive, chances = search.classes_[1], search.predict_proba(X_test)[:, 1]
fpr, tpr, _ = metrics.roc_curve(y_test, chances, pos_label=positive)
plots.plot_roc_curve(fpr, tpr, ax=roc)
precision, recall, _ = metrics.precision_recall_curve(y_test, chances, pos_label=positive)
plots.plot_precision_recall_curve(precision, recall, ax=pr)
plt.show()
