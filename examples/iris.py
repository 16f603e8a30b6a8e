"""Iris from split to score: hold rows back, scale, fit, predict, and see what went wrong.

iris.csv holds Edgar Anderson's measurements as R. A. Fisher published them ("The use of multiple
measurements in taxonomic problems", 1936), from the copy in the scikit-learn package.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from nearkin import KNeighborsClassifier, make_pipeline, metrics, plots
from nearkin.model_selection import train_test_split
from nearkin.preprocessing import StandardScaler

cells = np.loadtxt(Path(__file__).with_name("iris.csv"), dtype=str, delimiter=",", skiprows=1)
X, y = cells[:, :4].astype(float), cells[:, 4]

X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=1)
model = make_pipeline(StandardScaler(), KNeighborsClassifier(n_neighbors=5)).fit(X_train, y_train)
predicted = model.predict(X_test)

print(f"accuracy: {metrics.accuracy_score(y_test, predicted):.3f}")
print(metrics.classification_report(y_test, predicted))

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained", num="iris")
plots.plot_neighbors(X_train[:, :2], query=(5.45, 3.15), k=5, y=y_train, ax=left)
left.set(xlabel="sepal length (cm)", ylabel="sepal width (cm)")
plots.plot_confusion_matrix(metrics.confusion_matrix(y_test, predicted), model.classes_, ax=right)
plt.show()
