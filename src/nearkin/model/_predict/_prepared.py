"""One state of a model, with all that is worked out from it on first use."""

from functools import cached_property

from nearkin.columns import Key, Keys
from nearkin.model._predict._comparables import Comparables
from nearkin.model._predict._drift import Reference
from nearkin.model._predict._overlap import Fingerprints
from nearkin.model._predict._predictor import Predictor
from nearkin.model._predict._reasons import Explainer
from nearkin.model._state import State
from nearkin.spaces import Placed


class Prepared:
    """It never changes, so a call that holds one is safe from the updates of other threads."""

    def __init__(self, state: State, placed: Placed | None = None) -> None:
        self.state, self.placed = state, placed
        self.fingerprints, self.reference = Fingerprints(state), Reference(state)
        self._comparables: dict[str, Comparables] = {}

    @cached_property
    def predictor(self) -> Predictor:
        predictor = Predictor(self.state, self.placed)
        self.placed = predictor.voter.placed
        return predictor

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.predictor)

    def comparables(self, same: Keys, before: Key | None) -> Comparables | None:
        """Return the rules, if there are any."""
        keys = [same] if isinstance(same, str | int) else list(same)
        if not keys and before is None:
            return None
        if (rules := repr((keys, before))) not in self._comparables:
            self._comparables[rules] = Comparables(self.state, keys, before)
        return self._comparables[rules]
