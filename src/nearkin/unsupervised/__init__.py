"""Neighbours in a table that has no target: similar rows, odd rows, and blanks to fill.

`_columns` chooses what to compare from the roles that training would give, and `_encoding` makes
points of it, which `_encoder` offers as a transformer. `_candidates` searches the rows that each
query may have, `_restrictions` reads which those are, and `_assignment` pairs rows one to one.
`_similar`, `_outliers` and `_fill` put these together, and `_results` makes columns of the answers.
"""

from nearkin.base._public import publish
from nearkin.unsupervised._encoder import TableEncoder
from nearkin.unsupervised._fill import fill
from nearkin.unsupervised._outliers import outliers
from nearkin.unsupervised._similar import similar

__all__ = ["TableEncoder", "fill", "outliers", "similar"]

publish("nearkin", globals(), __all__)
