"""Where distances are taken and votes are counted.

For a plain distance, `_plain` scales and one-hot encodes the columns, and `_column_weights` learns
how much each should count.

For a learned distance, `_terms` makes a few numbers of each cell, `_descent` fits maps from those
terms to points, and `_learned` holds the result. `_adjustment` fits the regression that adjusts a
neighbour's amount, with the solver in `_ridge`.

A `Voter`, in `_voter`, puts the training rows in either space, searches it, and votes.
"""


class Space:
    """Pickles of format version 1 name this class. What they hold of it is not used."""
