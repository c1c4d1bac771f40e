from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hil
from tests.support.inprocess import NOISE, fly


def test_a_run_gives_arrays_and_leaves_no_folder():
    run = hil.run(mode="inprocess", duration_s=0.5, rate_hz=200)
    assert (run.states.shape, run.estimates.shape, run.actuators.shape) == ((100, 11), (100, 11), (100, 2))
    assert_array_equal(np.concatenate([run.states[0], run.actuators[0]]), np.concatenate(hil.trim()))
    assert (run.folder, list(Path().iterdir())) == (None, [])


def test_signals_are_found_by_name():
    run = fly(duration_s=0.01)
    assert "altitude_ft" in run
    assert "altitude" not in run
    with pytest.raises(KeyError, match="did you mean altitude_ft"):
        run["altitude"]


def test_a_folder_holds_the_run_and_a_scenario_that_flies_it_again():
    in_memory = fly(NOISE, duration_s=0.2, seed=5)
    hil.run(mode="inprocess", out="run", overrides={"faults": [NOISE], "duration_s": 0.2, "seed": 5})
    for run in (hil.open_run("run"), hil.run("run/scenario.toml", mode="inprocess")):
        assert run.summary == in_memory.summary
        assert run.rows.tobytes() == in_memory.rows.tobytes()


@pytest.mark.parametrize("every", [7, 10**6])
def test_thinning_changes_the_record_alone(every):
    whole, thin = fly(duration_s=20), fly(duration_s=20, record={"every": every})
    assert thin.rows.tobytes() == whole.rows[::every].tobytes()
    for key in ("ticks", "trajectory_sha256", "tracking"):
        assert thin.summary[key] == whole.summary[key]


def test_numpy_values_are_accepted():
    plain = fly(duration_s=0.1, seed=3, fuel=0.25, controller={"damping": [0.9] * 11})
    arrays = fly(
        duration_s=np.float64(0.1),
        seed=np.int64(3),
        fuel=np.float32(0.25),
        controller={"damping": np.full(11, 0.9)},
    )
    assert arrays.summary == plain.summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "fast"}, "mode: 'fast' is not one of"),
        ({"overrides": {"feul": 1}}, "did you mean fuel"),
        ({"mode": "inprocess", "duration_s": 1e6, "rate_hz": 50_000}, "raise record.every"),
    ],
)
def test_bad_input_raises(arguments, message):
    with pytest.raises(hil.InputError, match=message):
        hil.run(**arguments)
