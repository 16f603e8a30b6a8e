"""Rows of floats to points, among which neighbours are searched.

A model has one of two spaces. `_plain` scales and one-hot encodes. `_learned` applies a map to the
`_terms` of each cell, among which it finds `_places`, and adds the scores of an `_ensemble`.
`_mixed` lets every column count alike where there is no target, and `_earth` measures kilometres.
They know no kind of column, only its parts.
"""

from nearkin.spaces._earth import Earth
from nearkin.spaces._ensemble import Ensemble, Networks, Trees, probabilities
from nearkin.spaces._learned import LearnedSpace, Placed
from nearkin.spaces._mixed import MixedSpace
from nearkin.spaces._places import Place, find_places
from nearkin.spaces._plain import SCALERS, PlainSpace, weigh
from nearkin.spaces._space import Content, Space
from nearkin.spaces._terms import Ramps, Sparse, Terms, project
