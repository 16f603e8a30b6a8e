"""Make columns fit to measure distances on: scalers, non-linear maps, encoders and an imputer.

Each learns from the rows given to ``fit`` alone. Put them in a `nearkin.Pipeline`, so that
validation fits them anew in each fold.
"""

from nearkin.base._public import publish
from nearkin.preprocessing._encoders import OneHotEncoder, OrdinalEncoder
from nearkin.preprocessing._imputer import SimpleImputer
from nearkin.preprocessing._nonlinear import PowerTransformer, QuantileTransformer
from nearkin.preprocessing._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from nearkin.preprocessing._stateless import Binarizer, Normalizer

__all__ = [
    "Binarizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "Normalizer",
    "OneHotEncoder",
    "OrdinalEncoder",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "SimpleImputer",
    "StandardScaler",
]
publish(__name__, globals(), __all__)
