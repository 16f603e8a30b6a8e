"""Where the method struggles: many dimensions, and rare classes. The data is made up."""

import matplotlib.pyplot as plt
import numpy as np

from nearkin import Index, KNeighborsClassifier
from nearkin.metrics import accuracy_score, recall_score
from nearkin.model_selection import cross_val_predict
from nearkin.textbook import KDTree

rng = np.random.default_rng(0)

# As dimensions are added, the nearest point is hardly nearer than the farthest, and a tree that
# can rule nothing out measures every point.
dimensions, ratios, visited = [1, 2, 4, 8, 16, 32, 64], [], []
for width in dimensions:
    points, queries, trace = rng.random((1000, width)), rng.random((10, width)), []
    distances, _ = Index(points).query(queries, k=len(points))
    ratios.append(np.mean(distances[:, 0] / distances[:, -1]))
    tree = KDTree(points)
    for query in queries:
        tree.nearest(query, trace)
    visited.append(sum(step.action == "visit" for step in trace) / len(points) / len(queries))
    print(f"{width} dimensions: nearest / farthest {ratios[-1]:.2f}, visited {visited[-1]:.0%}")

# One row in twenty is rare. The common class outvotes it, and accuracy hides that.
rare = rng.random(2000) < 0.05
X = rng.normal(size=(2000, 2)) + 1.3 * rare[:, None]
ks, recalls = [1, 3, 5, 9, 15, 25, 45], {None: [], "balanced": []}
for class_weight, found in recalls.items():
    for k in ks:
        predicted = cross_val_predict(KNeighborsClassifier(k, class_weight=class_weight), X, rare)
        found.append(recall_score(rare, predicted))
    accuracy = accuracy_score(rare, predicted)
    print(f"k = {k}, class_weight={class_weight}: accuracy {accuracy:.2f}, recall {found[-1]:.2f}")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained", num="limits")
left.plot(dimensions, ratios, ".-", label="nearest / farthest distance")
left.plot(dimensions, visited, ".-", label="share that a KD-tree visits")
left.set(xscale="log", xlabel="dimensions", xticks=dimensions, xticklabels=dimensions)
left.minorticks_off()
left.legend(fontsize="small")
for class_weight, found in recalls.items():
    right.plot(ks, found, ".-", label=f"class_weight={class_weight!r}")
right.set(xlabel="k", ylabel="recall of the rare class", ylim=(0, 1))
right.legend(fontsize="small")
plt.show()
