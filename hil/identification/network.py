"""A network's trainable parameters, and the derivative of its output with respect to each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.special import expit

from hil.identification.records import SIGNALS
from plant_server.vehicle.networks import INPUTS, MAX_UNITS, Network
from plant_server.vehicle.trim import Array

COLUMNS = [SIGNALS.index(name) for name in INPUTS]
# As in the paper's equation (3), only thrust depends on phi, and thrust does not depend on the elevator.
NOT_SEEN = {"thrust": "elevator_rad", "lift": "phi", "drag": "phi", "moment": "phi"}
# Typical sizes keep an input that hardly moved from being magnified.
LEAST_SCALE = np.array([0.01, 0.02, 0.05, 0.3, 0.1, 0.05])
CURVED = [INPUTS.index(name) for name in ("alpha_rad", "elevator_rad", "phi")]
# Starting weights. Over the data's range, three CURVING sigmoids can form any cubic, and a STRAIGHT one is
# nearly linear.
CURVING, STRAIGHT = 0.2, 0.02
SHARP_UNITS = 4
MODES_SHARE = 0.1  # of the range of a coefficient


@dataclass(frozen=True, eq=False)
class Trainable:
    """A network in training.

    Its parameters are, in order: the weights of the inputs `seen`, the biases, the output weights and the
    offset.
    """

    network: Network
    seen: list[int]

    def parameters(self) -> Array:
        net = self.network
        return np.concatenate(
            [np.array(net.weights)[:, self.seen].ravel(), net.bias, net.output, [net.offset]]
        )

    def at(self, parameters: Array) -> "Trainable":
        weights = np.array(self.network.weights)
        units = len(weights)
        weights[:, self.seen] = parameters[: -2 * units - 1].reshape(units, -1)
        bias, output = map(tuple, parameters[-2 * units - 1 : -1].reshape(2, units).tolist())
        changed = replace(self.network, bias=bias, output=output, offset=float(parameters[-1]))
        return Trainable(replace(changed, weights=tuple(map(tuple, weights.tolist()))), self.seen)

    def slopes(self, inputs: Array) -> Array:
        """Return the output's derivatives, with a row for each row of `inputs` and a column per parameter."""
        net = self.network
        scaled = (inputs - net.centre) / net.scale
        level = expit(scaled @ np.transpose(net.weights) + net.bias)
        by_bias = level * (1 - level) * net.output
        by_weight = (by_bias[:, :, None] * scaled[:, None, self.seen]).reshape(
            len(inputs), len(net.bias) * len(self.seen)
        )
        return np.hstack([by_weight, by_bias, level, np.ones((len(inputs), 1))])

    def linear(self) -> NDArray[np.bool_]:
        """Return a mask of the parameters in which the output is linear."""
        return np.arange(len(self.parameters()))[::-1] <= len(self.network.output)

    def spread(self, inputs: Array | None = None) -> Array:
        """Return the prior: how far each parameter is expected to move. Gentle units need large outputs.

        With `inputs`, after a first fit, each mode's unit is limited to a share of the output's range. A mode
        follows the angles so closely that, with a wider prior, their difference would fit the noise.
        """
        lengths = np.linalg.norm(self.network.weights, axis=1)
        steepness = np.maximum(lengths, CURVING)
        hidden, outputs = 0.05 * steepness**2, 1.2 / steepness**2
        weights = np.repeat(hidden[:, None], len(self.seen), axis=1)
        if inputs is not None:
            weights[:, ~np.isin(self.seen, CURVED)] /= 100  # so that no other unit learns the modes
            of_a_mode = ~np.isin(np.abs(self.network.weights).argmax(axis=1), CURVED)
            enough = MODES_SHARE * np.ptp(self.values(inputs)) / (lengths / 2)  # a unit's swing over the data
            outputs = np.where(of_a_mode, enough.clip(1e-3 * outputs, outputs), outputs)
        return np.concatenate([weights.ravel(), hidden, outputs, [30.0]])

    def values(self, inputs: Array) -> Array:
        return self.slopes(inputs) @ (self.parameters() * self.linear())


def seen_by(coefficient: str) -> list[int]:
    return [index for index, name in enumerate(INPUTS) if name != NOT_SEEN[coefficient]]


def fresh(inputs: Array, seen: list[int], random: np.random.Generator) -> Trainable:
    """Return a new network, centred on `inputs`, whose output is zero.

    Its units start along single inputs, and across alpha and each control. Their output weights alone can
    then fit smooth curves, which is a linear problem. From random weights the optimiser is very slow.
    """
    scale = np.maximum(np.ptp(inputs, axis=0) / 2, LEAST_SCALE)
    axes = np.eye(len(INPUTS))
    units = [(axes[i], bias) for i in seen for bias in ((-1, 0, 1) if i in CURVED else (0,))]
    controls = [i for i in CURVED[1:] if i in seen]
    units += [(axes[0] + sign * axes[i], sign) for i in controls for sign in (-1, 1)]
    units = [(weights * (CURVING if weights[CURVED].any() else STRAIGHT), bias) for weights, bias in units]
    empty = Network(
        tuple(inputs.mean(0).tolist()), tuple(scale.tolist()), ((0.0,) * len(INPUTS),), (0,), (0,), 0.0
    )
    return _with_units(empty, 0, units, seen, random)


def grown(network: Network, inputs: Array, seen: list[int], random: np.random.Generator) -> Trainable:
    """Add units centred where `inputs` reach beyond the old region. Their outputs start at zero."""
    scaled = (inputs - network.centre) / network.scale
    units = []
    for i in (i for i in CURVED if i in seen):
        farthest = scaled[np.abs(scaled[:, i]).argmax(), i]
        if abs(farthest) > 1.2:
            units.append((np.eye(len(INPUTS))[i], -farthest))
    return _with_units(network, len(network.bias), units, seen, random)


def sharpened(trainable: Trainable, inputs: Array, random: np.random.Generator) -> Trainable:
    """Add steep units spread over the range of alpha, to fit a curve that a cubic cannot."""
    net = trainable.network
    scaled = (inputs[:, 0] - net.centre[0]) / net.scale[0]
    slope = 2 * SHARP_UNITS / np.ptp(scaled)
    turns = np.linspace(scaled.min(), scaled.max(), 2 * SHARP_UNITS + 1)[1::2]
    units = [(slope * np.eye(len(INPUTS))[0], -slope * turn) for turn in turns]
    return _with_units(net, len(net.bias), units, trainable.seen, random)


def _with_units(
    network: Network,
    kept: int,
    units: Sequence[tuple[Array, float]],
    seen: list[int],
    random: np.random.Generator,
) -> Trainable:
    units = units[: MAX_UNITS - kept]
    weights = [tuple((row * random.uniform(0.9, 1.1)).tolist()) for row, _ in units]
    larger = replace(
        network,
        weights=(*network.weights[:kept], *weights),
        bias=(*network.bias[:kept], *(float(bias) for _, bias in units)),
        output=(*network.output[:kept], *[0.0] * len(units)),
    )
    return Trainable(larger, seen)
