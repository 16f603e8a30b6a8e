"""Record linkage: which rows are the same thing, learned from the tables alone.

`_choice` pairs the tables' columns, and `_fields` spells their cells in one way. `_pairs` finds
candidates by neighbour search, `_comparison` says how alike they are, and `_evidence` tallies that
in `_levels`. The `_mixture` learns what it is worth, and `_model` checks the fit. `_entities` joins
the likely pairs, obeying those that are `_confirmed`. `_linkage` runs these steps, `_review` says
why, and `_link` is the entry. docs/internals/link.md describes the method.
"""

from nearkin.unsupervised._link._link import link

__all__ = ["link"]
