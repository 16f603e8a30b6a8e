"""What each column of a table is, and its cells as floats.

`_roles` decides on each column, from the `_evidence` of its name and cells. A usable one becomes a
`Feature` of one of the `_kinds`, which reads cells as floats and says what `Part`s they have.
Spaces see only those parts. A `Schema` holds a table's features, and a `Reader` reads further
tables by it. `_restrictions` reads which rows may be a query's neighbours, and `_hints` points at
what the analyst should check.
"""

from nearkin.columns._evidence import (
    are_digit_codes,
    is_named_code,
    is_named_id,
    is_named_time,
    is_named_title,
    runs_in_order,
)
from nearkin.columns._feature import KINDS, Feature, Features, Part, Reading, cite_cells, kind_of
from nearkin.columns._keys import Key, Keys, find_columns
from nearkin.columns._kinds.category import Category
from nearkin.columns._kinds.date import Date
from nearkin.columns._kinds.number import Number
from nearkin.columns._kinds.text import Code, Text
from nearkin.columns._kinds.vector import Vector
from nearkin.columns._quantity import Quantity
from nearkin.columns._reader import Batch, Reader
from nearkin.columns._restrictions import Restrictions, check_degrees, coordinates
from nearkin.columns._roles import Role, assign_roles, column_notes, role_of
from nearkin.columns._schema import Schema, upgraded_feature
from nearkin.columns._tokens import FIRST_TRIGRAM, N_TOKENS, TOKENS_PER_CELL, words_of
