"""Record linkage: which rows are the same thing, learned from the tables alone.

`_choice` pairs the tables' columns, and `_fields` spells their cells in one way. `_pairs` finds
candidates by neighbour search, and `_comparison` says how alike they are in each column. `_model`
learns what that is worth, with the distributions of `_levels`, and `_entities` joins the likely
pairs, obeying those that are `_confirmed`. `_linkage` runs these steps on the distinct rows,
`_review` says why, and `_link` is the entry. docs/internals/link.md describes the method.
"""

from nearkin.unsupervised._link._choice import LinkChoice
from nearkin.unsupervised._link._link import link, link_table

__all__ = ["LinkChoice", "link", "link_table"]
