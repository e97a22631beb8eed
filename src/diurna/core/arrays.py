"""Short names for array types, and division that may have no answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def ratio(top: Any, bottom: Any) -> Floats:
    """`top / bottom`, and NaN where `bottom` is not above zero."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))
