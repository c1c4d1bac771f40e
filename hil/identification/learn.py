"""Learns a vehicle that the plant can fly, from records and the known parts of the vehicle."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.tables import suggestion
from hil.identification import coverage, network, shooting, trust, tunnel
from hil.identification.network import COLUMNS, Trainable
from hil.identification.records import SIGNALS, Stretch
from hil.identification.training import Pin, train
from plant_server.vehicle.networks import INPUTS, LEARNED, Networks
from plant_server.vehicle.spec import Coefficient, Vehicle
from plant_server.vehicle.tables import Grid
from plant_server.vehicle.trim import Array

# A fit error above this many times the noise means that the smooth networks miss something.
SHARPEN_ABOVE = 1.05
HOLD_OUT_EVERY = 5  # one second in this many is held out, unless whole records are
ANCHORS = 200
# How closely an extended network must keep its old value at each anchor. This is about the accuracy that one
# second of flight gives at the standard noise.
REMEMBER_WITHIN = {"thrust": 3e-4, "lift": 4e-4, "drag": 3e-4, "moment": 3e-5}
IDLE_THRUST_WITHIN = 2e-3


@dataclass(frozen=True)
class Learned:
    vehicle: Vehicle
    fit_rms: float  # in units of the noise: near 1, nothing but noise is left
    held_out_rms: float | None
    slopes: dict[str, trust.Slope]
    table_errors: dict[str, float]
    caveats: list[str]


def learn(
    given: Vehicle,
    records: list[Stretch],
    held_out: list[Stretch],
    *,
    extend: bool,
    tables: Mapping[str, Path],
    freeze: Collection[str],
    seed: int,
    progress: Callable[[int], None],
) -> Learned:
    """Learn the networks.

    With `extend`, training starts from those of `given`; otherwise the four unknown coefficients of `given`
    are never read.
    """
    for name in (*tables, *freeze):
        if name not in LEARNED:
            raise InputError(f"{name}: the networks are {', '.join(LEARNED)}{suggestion(name, LEARNED)}")
    if freeze and not extend:
        raise InputError(
            "only a model that is being extended has networks to freeze; a table freezes its own"
        )
    random, points = np.random.default_rng(seed), coverage.smoothed(records)
    inputs = points[:, COLUMNS]
    if not extend:
        unknown = dict.fromkeys(("thrust_per_phi", *LEARNED), Coefficient())
        kept: dict[str, Grid | str] = {
            name: grid for name, grid in given.grids().items() if name not in unknown
        }
        given = replace(
            given,
            coefficients=replace(given.coefficients, **unknown),
            networks=Networks(),
            tables=kept or None,
        )

    fitted = {name: tunnel.fit(name, tables[name], inputs, random) for name in LEARNED if name in tables}
    networks, learning, pins = {}, {}, []
    for name in LEARNED:
        old = networks[name] = fitted[name].network if name in fitted else getattr(given.networks, name)
        if old is None:
            learning[name] = network.fresh(inputs, network.seen_by(name), random)
        elif not old.frozen and name not in freeze:
            learning[name] = network.grown(old, inputs, network.seen_by(name), random)
            anchors = np.array(given.networks.anchors)
            held = learning[name].values(anchors) + _resplit(given, fitted, anchors)[name]
            pins.append(Pin(name, anchors, held, REMEMBER_WITHIN[name]))
    if not learning:
        raise InputError("every network is frozen, so there is nothing to learn")
    split_is_open = {"thrust", "drag"} <= set(learning)
    if split_is_open:
        pins.append(_idle_thrust(inputs, random))

    start = replace(given, networks=replace(given.networks, **networks))

    def is_trained_on(second: int) -> bool:
        return bool(held_out) or second % HOLD_OUT_EVERY != HOLD_OUT_EVERY // 2

    trained = train(start, learning, records, pins, is_trained_on, progress)
    if trained.fit_rms > SHARPEN_ABOVE:
        learning = {name: network.sharpened(one, inputs, random) for name, one in trained.learnt.items()}
        trained = train(trained.vehicle, learning, records, pins, is_trained_on, progress)
    vehicle = trained.vehicle
    unseen_rms = (
        shooting.rms(shooting.cut(held_out, 1.0, lambda second: True), vehicle)
        if held_out
        else trained.unseen_rms
    )
    new_anchors = tuple(map(tuple, random.choice(inputs, ANCHORS).round(6).tolist()))
    vehicle = replace(
        vehicle,
        name=given.name if extend else f"{given.name}, learned",
        networks=replace(vehicle.networks, anchors=given.networks.anchors + new_anchors),
        envelope=coverage.envelope(records, given.envelope if extend else None),
    )
    errors = {name: one.error for name, one in fitted.items()}
    of_tables = [caveat for one in fitted.values() for caveat in one.caveats]
    return Learned(
        vehicle,
        trained.fit_rms,
        unseen_rms,
        trust.main_slopes(trained, points),
        errors,
        _caveats(points, split_is_open) + of_tables,
    )


def _resplit(given: Vehicle, fitted: Mapping[str, tunnel.Fit], anchors: Array) -> dict[str, Array]:
    """Return how far each network must move to keep the net forces, given a new thrust or drag table."""

    def change(name: str) -> Array:
        old = getattr(given.networks, name)
        if name not in fitted or old is None:
            return np.zeros(len(anchors))
        return Trainable(fitted[name].network, []).values(anchors) - Trainable(old, []).values(anchors)

    alpha = anchors[:, INPUTS.index("alpha_rad")]
    thrust = change("thrust") if "thrust" in fitted else change("drag") / np.cos(alpha)
    return {
        "thrust": thrust,
        "drag": thrust * np.cos(alpha),
        "lift": -thrust * np.sin(alpha),
        "moment": -thrust * given.geometry.thrust_arm_ft / given.geometry.chord_ft,
    }


def _idle_thrust(inputs: Array, random: np.random.Generator) -> Pin:
    """Pin thrust to zero at phi = 0. This is a convention: flight cannot tell idle thrust from drag."""
    idle = random.choice(inputs, 50)
    idle[:, INPUTS.index("phi")] = 0
    return Pin("thrust", idle, np.zeros(len(idle)), IDLE_THRUST_WITHIN)


def _caveats(points: Array, split_is_open: bool) -> list[str]:
    """Return notes on the effects that the records cannot separate."""
    caveats = ["The canard is ganged to the elevator, so the networks hold the effect of both."]
    if split_is_open:
        caveats.append(
            "Thrust that does not depend on phi cannot be told from drag and moment. It is taken as zero at "
            "phi = 0. Trust the net axial force and the total moment, or fix the split with a table of drag."
        )
    inputs = points[:, COLUMNS]
    for name, own, whole in zip(INPUTS, coverage.own_motion(inputs), inputs.std(0), strict=True):
        if own**2 <= 0.05 * whole**2:
            caveats.append(f"{name} is over 95% explained by the other inputs, so its effect is uncertain.")
    if np.ptp(points[:, SIGNALS.index("fuel")]) < 0.05:
        caveats.append("All records are at one fuel level; others rest on the given mass properties.")
    return caveats
