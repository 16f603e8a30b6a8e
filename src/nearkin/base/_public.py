"""Have pickles name functions and instances' classes by public paths, so that modules can move."""

import copyreg
import pkgutil
import sys
from collections.abc import Iterable
from typing import Any

_PATHS: dict[type, str] = {}


def publish(path: str, namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Make ``path`` the module that pickles give for these names, all of which it must export."""
    for name in names:
        if isinstance(thing := namespace[name], type):
            # Its ``__module__`` must stay, as that is where ``inspect`` looks for its source.
            _PATHS[thing] = f"{path}:{name}"
            copyreg.pickle(thing, _reduce)
        else:
            # doctest passes over what seems to belong to another module, unless __test__ lists it.
            vars(sys.modules[thing.__module__]).setdefault("__test__", {})[name] = thing
            thing.__module__ = path


def _reduce(thing: Any) -> Any:
    make, arguments, *rest = thing.__reduce_ex__(4)
    if make.__name__ != "__newobj__":  # It has a ``__reduce__`` of its own.
        return make, arguments, *rest
    return new, (_PATHS[type(thing)], *arguments[1:]), *rest


def new(path: str, *arguments: Any) -> Any:
    """Begin to unpickle an instance. Pickles name this function, so it must stay where it is."""
    kind = pkgutil.resolve_name(path)
    return kind.__new__(kind, *arguments)
