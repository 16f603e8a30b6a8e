"""The method in plain Python, to read and to draw: a linear-scan classifier and a KD-tree.

Both are short and slow. For real work use `nearkin.KNeighborsClassifier` and `nearkin.Index`.
"""

from nearkin.textbook._classifier import KNNClassify
from nearkin.textbook._kd_tree import KDTree, Node, Step

__all__ = ["KDTree", "KNNClassify", "Node", "Step"]
