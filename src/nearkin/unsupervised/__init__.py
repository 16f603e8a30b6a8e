"""Neighbours in a table that has no target: similar rows, duplicates, odd rows, and blanks to fill.

`_columns` chooses what to compare from the roles that training would give, and `_encoder` offers
the resulting points as a transformer. `_candidates` searches the rows that each query may have,
and `_assignment` pairs rows one to one. `_similar`, `_outliers` and `_fill` put these together, the
last with the rows that `_donors` finds. `_link` decides which rows are the same thing, and
`_output` writes the results.
"""

from nearkin.base._public import publish
from nearkin.unsupervised._encoder import TableEncoder
from nearkin.unsupervised._fill import fill
from nearkin.unsupervised._link import link
from nearkin.unsupervised._outliers import outliers
from nearkin.unsupervised._similar import similar

__all__ = ["TableEncoder", "fill", "link", "outliers", "similar"]

publish("nearkin", globals(), __all__)
