"""Where distances are taken and votes are counted.

`_plain` scales and one-hot encodes the columns, and `_column_weights` learns how much each should
count. A `Voter` puts the training rows in a space, searches it, and votes.
"""


class Space:
    """Pickles of format version 1 name this class. What they hold of it is not used."""
