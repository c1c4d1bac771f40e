"""pytest-benchmark cases. `make test` runs each once, untimed; `make bench` times them."""

import msgpack
import numpy as np
import pytest

import hil
from fcs.laws.catalogue import BUILT_IN
from fcs.laws.law import Law
from fcs.link import frames
from fcs.loop.pilot import Pilot
from hil.flying import joined
from hil.flying.prepare import prepare
from plant_server.flight.flight import Flight
from plant_server.world.faults import STANDARD_NOISE
from tools import harness

TICKS = 5000


def engaged(law, rate_hz=1000):
    plan, controller = prepare(None, {"rate_hz": rate_hz}, law)
    session = plan.welcome(0, "inprocess", 0, tuple(plan.trim.input))
    sample = {"valid": 2**11 - 1, "state": plan.trim.state.tolist(), "reference": [7821, 0, 0, 85000, 0, 0]}
    return Pilot(controller.build(session), session), {
        "session": 0,
        "tick": 0,
        "sample_tick": 0,
        "sample": sample,
    }


# At 200 Hz dnn-kalman updates all its filters on every tick, so each is costlier than any at 1 kHz.
@pytest.mark.parametrize(("law", "rate_hz"), [*((law, 1000) for law in BUILT_IN), ("dnn-kalman", 200)])
def test_5000_law_steps(benchmark, law, rate_hz):
    def setup():
        nonlocal pilot
        pilot = engaged(law, rate_hz)[0]

    pilot, frame = engaged(law, rate_hz)
    noisy = np.random.default_rng(0).normal(
        frame["sample"]["state"], [*STANDARD_NOISE, *[1e-3] * 6], (16, 11)
    )
    cycle = [frame | {"sample": frame["sample"] | {"state": state}} for state in noisy.tolist()]
    benchmark.pedantic(lambda: harness.repeat(pilot, cycle, TICKS), setup=setup, rounds=200)
    assert pilot.step(frame | {"tick": pilot.next_tick})["previous"] >= TICKS - 1


def test_5000_identifier_steps(benchmark):
    pilot, frame = engaged("dnn")
    pilot.step(frame)
    answer = benchmark(lambda: pilot.step(frame | {"tick": pilot.next_tick + TICKS}))  # a gap: no inverse
    assert answer["tick"] - answer["previous"] == TICKS + 1


def test_5000_plant_steps(benchmark):
    plan = prepare(None, {"duration_s": TICKS / 1000}).plan
    session = plan.welcome(0, "inprocess", 0, tuple(plan.trim.input))

    def setup():
        return (Flight(plan), Pilot(Law(session), session)), {}

    def fly(flight, pilot):
        joined.fly(flight, pilot, TICKS)
        return flight.tick

    assert benchmark.pedantic(fly, setup=setup, rounds=50) == TICKS


def test_encode_a_sensor_frame_from_python(benchmark):
    frame = engaged("dnn")[1]
    assert msgpack.unpackb(benchmark(harness.pack_sensor, frame))[5] == frame["sample"]["state"]


def test_decode_a_sensor_frame_into_python(benchmark):
    frame = engaged("dnn")[1]
    assert benchmark(frames.unpack, harness.pack_sensor(frame)) == frame


@pytest.mark.parametrize("ending", ["csv", "parquet", "mat"])
def test_export_20000_rows(benchmark, tmp_path, ending):
    path = tmp_path / f"run.{ending}"
    benchmark(hil.run(mode="inprocess", duration_s=20).export, path)
    assert path.stat().st_size > 20_000 * 8 * 11


@pytest.mark.parametrize(
    "arguments", ["hil --help", "fcs --help", "hil run --mode lockstep --duration 0.001"]
)
def test_start_up(benchmark, command, arguments):
    assert benchmark(command, *arguments.split()).returncode == 0
