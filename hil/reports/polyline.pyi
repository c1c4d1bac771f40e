import numpy as np
from numpy.typing import NDArray

def simplify(
    x: NDArray[np.float64], y: NDArray[np.float64], size: int, most: int, quiet: float, most_if_quiet: int
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]: ...
