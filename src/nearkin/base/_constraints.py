"""The values that a parameter may have, as its annotation states them.

``Literal`` lists choices, ``Annotated`` gives a type a `Constraint`, and ``|`` joins alternatives.
"""

import functools
import math
import numbers
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from nearkin.base._validation import bad_parameter, is_choice, is_whole


class Constraint(NamedTuple):
    """A test of a value, and the words for the values that pass it."""

    wanted: str
    accepts: Callable[[Any], bool]


def at_least(least: int) -> Constraint:
    """Return the constraint to whole numbers from ``least`` upwards."""
    return Constraint(f"an int of at least {least}", lambda n: is_whole(n) and n >= least)


def number(wanted: str, accepts: Callable[[float], bool]) -> Constraint:
    """Return the constraint to the real numbers that pass a test."""
    return Constraint(wanted, lambda x: isinstance(x, numbers.Real) and accepts(float(x)))


Count = Annotated[int, at_least(1)]
NonNegative = Annotated[float, number("a number of at least 0", lambda x: x >= 0)]
Positive = Annotated[float, number("a number above 0", lambda x: 0 < x < math.inf)]


def check_annotations(owner: Any) -> None:
    """Hold the parameters of a class that is declared `with_parameters` to their annotations."""
    for name, allowed in _constraints(owner.__class__).items():
        value = getattr(owner, name)
        if not any(each.accepts(value) for each in allowed):
            raise bad_parameter(name, value, " or ".join(each.wanted for each in allowed))


@functools.cache
def _constraints(kind: Any) -> dict[str, list[Constraint]]:
    """Return each parameter's alternatives. A bare type is only a hint, unless it is ``bool``."""
    found = {}
    for name, hint in kind._parameters.items():
        alternatives = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        if any(each is bool or get_origin(each) in (Literal, Annotated) for each in alternatives):
            found[name] = list(map(_constraint, alternatives))
    return found


def _constraint(hint: Any) -> Constraint:
    kind = get_origin(hint) or hint
    if kind is Annotated:
        return Constraint(*get_args(hint)[1])
    if kind in (Literal, bool):
        choices = get_args(hint) or (True, False)
        return Constraint(
            f"one of {', '.join(map(repr, choices))}", lambda x: is_choice(x, choices)
        )
    wanted = "None" if kind is NoneType else f"an instance of {kind.__name__}"
    return Constraint(wanted, lambda x: isinstance(x, kind))
