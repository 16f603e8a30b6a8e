"""SciPy's KD-tree, over nearkin's search.

`_tree` has the methods, and `_arguments` turns what SciPy accepts into what the search takes.
"""

from nearkin.base._public import publish
from nearkin.spatial._tree import KDTree, cKDTree

__all__ = ["KDTree", "cKDTree"]

publish("nearkin.spatial", globals(), __all__)
