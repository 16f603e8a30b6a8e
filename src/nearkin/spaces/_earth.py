"""Places on the Earth, and the kilometres between them."""

import numpy as np

from nearkin.base._validation import Array
from nearkin.spaces._space import Space


class Earth(Space):
    """The space of two numbers: the latitude and the longitude, in degrees."""

    metric, unit = "haversine", 6371.0088

    def points(self, values: Array) -> Array:
        return np.asarray(np.radians(np.nan_to_num(values)))
