from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

class CycleFinder:
    def __init__(
        self, limit: float, saturating_speed: float, found: Callable[[int, int, int, float, float], object]
    ) -> None: ...
    def see(self, values: NDArray[np.float64], first_tick: int) -> None: ...
