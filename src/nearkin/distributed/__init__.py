"""The same search and prediction over a Dask cluster, for more rows than one machine holds.

Each partition of the training rows becomes a *shard*: an ``Index`` that stays on its worker,
with the rows' targets. Queries travel to the shards, and the shards' answers are merged by
(distance, row). That is the order in which one index ranks, so the result has the same bits.
"""

from importlib.util import find_spec

if find_spec("dask") is None or find_spec("distributed") is None:
    raise ImportError(
        'nearkin.distributed needs Dask: pip install "dask[distributed,array,dataframe]"'
    )

from nearkin.base._public import publish
from nearkin.distributed._estimators import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
)
from nearkin.distributed._scalers import MinMaxScaler, StandardScaler

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "MinMaxScaler",
    "NearestNeighbors",
    "StandardScaler",
]
publish(__name__, globals(), __all__)
