"""Rows of floats to points, among which neighbours are searched.

Each file has one `Space`. `_plain` scales and one-hot encodes, and `_learned` applies a map to the
`_terms` of each cell; a model has one of those two. `_mixed` lets every column count alike where
there is no target, and `_earth` measures kilometres. They know no kind of column, only its parts.
"""

from nearkin.spaces._earth import Earth
from nearkin.spaces._learned import LearnedSpace, Regression
from nearkin.spaces._mixed import MixedSpace
from nearkin.spaces._plain import SCALERS, PlainSpace, weigh
from nearkin.spaces._space import Content, Space
from nearkin.spaces._terms import Sparse, Terms, project
