"""Have pickles name classes and functions by public paths, so that private modules can move.

pickle and ``inspect`` both look for a class in its ``__module__``, so ``inspect.getsource`` can't
find a published class. It finds the methods, and published functions.
"""

import sys
from collections.abc import Iterable
from typing import Any


def publish(path: str, namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Make ``path`` the module of these names, all of which it must export."""
    for name in names:
        thing = namespace[name]
        # doctest passes over what seems to belong to another module, unless __test__ lists it.
        vars(sys.modules[thing.__module__]).setdefault("__test__", {})[name] = thing
        thing.__module__ = path
