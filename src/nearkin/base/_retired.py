"""Stand-ins for the classes that released pickles name, and that have since moved or gone."""

import sys
from types import ModuleType
from typing import Any, Self


class Retired:
    """Takes the attributes of such a class, for a migration to read."""

    def __new__(cls, *_: Any) -> Self:
        return super().__new__(cls)


def retire(modules: dict[str, str]) -> None:
    """Have some modules that are gone offer stand-ins under some names, given between spaces.

    A pickle names its public class first, so that class's package is imported in time to call this.
    """
    for path, names in modules.items():
        sys.modules[path] = ModuleType(path)
        vars(sys.modules[path]).update(dict.fromkeys(names.split(), Retired))
