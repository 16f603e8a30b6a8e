"""The KD-tree step by step: build it on six points, and follow one search."""

import matplotlib.pyplot as plt

from nearkin import Index, plots
from nearkin.textbook import KDTree


def describe(node, side="root", depth=0):
    if node is not None:
        print(f"{'    ' * depth}{side} {node.point}, split on {'xy'[node.axis]}")
        describe(node.left, "left", depth + 1)
        describe(node.right, "right", depth + 1)


points = [(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]
tree = KDTree(points)
describe(tree.root)

query, trace = (3, 5), []
nearest = tree.nearest(query, trace)
for step in trace:
    print(f"{step.action} {step.node.point} at {step.distance:.3f}")
print(f"the textbook tree finds {nearest}")

_, rows = Index(points).query([query], k=1)
print(f"the fast index finds {points[rows.item()]}")

figure = plt.figure("kd-tree", figsize=(9, 4.2), layout="constrained")
flat = plots.plot_neighbors(points, query, k=3, ax=figure.add_subplot(1, 2, 1))
plots.plot_kd_tree(tree, ax=flat).set_aspect("equal", adjustable="box")
in_space = [(2, 3, 1), (5, 4, 7), (9, 6, 2), (4, 7, 9), (8, 1, 5), (7, 2, 6), (6, 8, 3)]
plots.plot_kd_tree(KDTree(in_space), ax=figure.add_subplot(1, 2, 2, projection="3d"))
plt.show()
