"""Pictures of the method and of its scores, in matplotlib.

Each function draws on the axes given as ``ax``, or on a new figure, and returns the axes.
"""

from nearkin.plots._kd_tree import plot_kd_tree
from nearkin.plots._points import plot_decision_regions, plot_neighbors, plot_scaling
from nearkin.plots._scores import (
    plot_confusion_matrix,
    plot_precision_recall_curve,
    plot_roc_curve,
    plot_score_against_k,
)

__all__ = [
    "plot_confusion_matrix",
    "plot_decision_regions",
    "plot_kd_tree",
    "plot_neighbors",
    "plot_precision_recall_curve",
    "plot_roc_curve",
    "plot_scaling",
    "plot_score_against_k",
]
