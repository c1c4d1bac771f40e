"""A sigmoidal network with one hidden layer, which stands in for a coefficient in a vehicle file."""

from typing import Annotated

from msgspec import Meta

from fcs.tables import Finite, Positive, TomlTable

INPUTS = ("alpha_rad", "elevator_rad", "phi", "eta1", "eta2", "eta3")
MAX_UNITS = 16

SIX = Meta(min_length=len(INPUTS), max_length=len(INPUTS))
Point = Annotated[tuple[Finite, ...], SIX]


class Network(TomlTable, frozen=True):
    """offset + sum over units of output * sigmoid(bias + weights . (input - centre) / scale)."""

    centre: Point
    scale: Annotated[tuple[Positive, ...], SIX]
    weights: Annotated[tuple[Point, ...], Meta(min_length=1, max_length=MAX_UNITS)]
    bias: tuple[Finite, ...]
    output: tuple[Finite, ...]
    offset: Finite
    frozen: bool = False  # for `hil identify --extend`

    def __post_init__(self) -> None:
        if not len(self.weights) == len(self.bias) == len(self.output):
            raise ValueError("weights, bias and output must each have an entry for every unit")


class Networks(TomlTable, frozen=True):
    """The networks of a vehicle. Each is added to the polynomial of its coefficient."""

    thrust: Network | None = None
    lift: Network | None = None
    drag: Network | None = None
    moment: Network | None = None
    anchors: tuple[Point, ...] = ()  # inputs that the records covered, which an extension must not forget


LEARNED = ("thrust", "lift", "drag", "moment")
