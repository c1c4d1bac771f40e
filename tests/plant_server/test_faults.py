"""Each kind of fault has its stated effect, in its window, and follows the seed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import lsim

import hil
from fcs.signals import STATES
from tests.support.equations import rates, refly, vehicle_table
from tests.support.inprocess import NOISE, fly, scripted

WINDOW = {"start_s": 0.1, "duration_s": 0.2}
DURING = slice(100, 300)
TICKS = np.arange(400)
INSIDE = (TICKS >= 100) & (TICKS < 300)
AGE = np.arange(200)


def fault(kind, **settings):
    return {"kind": kind} | settings


def noise(run, name):
    return run[f"measured_{name}"] - run[name]


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("sensor_bias", {"bias": 0.25}, lambda true: true + 0.25),
        ("sensor_drift", {"per_s": 2}, lambda true: true + 2 * AGE / 1000),
        ("sensor_quantise", {"step": 0.01}, lambda true: true.round(2)),
        ("sensor_rate", {"rate_hz": 50}, lambda true: true[::20].repeat(20)),
        ("sensor_rate", {"rate_hz": 30}, lambda true: true[-(-(AGE * 3 // 100) * 100 // 3)]),
        ("sensor_stuck", {}, lambda true: true[0]),
        ("sensor_dropout", {}, lambda true: 0),
        ("sensor_nonfinite", {}, lambda true: np.nan),
        ("sensor_nonfinite", {"value": "-inf"}, lambda true: -np.inf),
    ],
)
def test_a_sensor_fault_changes_its_own_signal(kind, settings, expected):
    run = fly(fault(kind, signal="velocity_ft_s", **settings, **WINDOW), duration_s=0.4)
    wanted = run.states.copy()
    wanted[DURING, 0] = expected(wanted[DURING, 0])
    assert_allclose(run.matrix(tuple(f"measured_{name}" for name in STATES)), wanted, rtol=1e-14)
    assert_array_equal(run["valid"], 0x7FF - INSIDE * (kind == "sensor_dropout"))
    assert run.passed


def test_noise_is_white_gaussian_and_independent():
    run = fly(NOISE, fault("sensor_noise", signal="eta1", sigma=0.02), duration_s=10)
    draws = np.array([noise(run, name) for name in STATES[:6]]).T / [0.5, 1e-4, 1, 3e-4, 5e-4, 0.02]
    assert stats.kstest(draws, "norm").pvalue.min() > 1e-3
    assert_allclose(np.cov(np.hstack([draws[1:], draws[:-1]]).T), np.eye(12), atol=0.05)
    assert not noise(run, "eta2").any()


def test_dropouts_come_at_their_probability():
    run = fly(fault("sensor_dropout", signal="gamma_rad", probability=0.2), duration_s=10)
    assert set(run["valid"]) == {0x7FF, 0x7FD}
    assert np.mean(run["valid"] == 0x7FD) == pytest.approx(0.2, abs=0.015)


def ages(link_fault, duration_s=0.4):
    """At each tick, by how many ticks the link has aged the newest sample and the command in force."""
    clock = fault("sensor_drift", signal="pitch_rate_rad_s", per_s=1e6)
    run = fly(link_fault, clock, controller={"law": "tests.support.inprocess:Witness"}, duration_s=duration_s)
    sample = np.rint(run["estimated_velocity_ft_s"] / 1000)
    command = np.rint((run["phi_cmd"] - run["phi"][0]) / 1e-7)
    assert run.summary["timing"]["missed_deadlines"] == 0
    return {"sensors": run["tick"] - sample, "commands": run["tick"] - command}, run.summary["injected"]


@pytest.mark.parametrize("direction", ["sensors", "commands", "both"])
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (fault("link_drop"), INSIDE * (TICKS - 99)),
        (fault("link_delay", delay_s=0.04), INSIDE * np.minimum(TICKS - 99, 40)),
    ],
    ids=["drop", "delay"],
)
def test_an_outage_or_a_delay_ages_its_direction(settings, expected, direction):
    for way, age in ages(settings | WINDOW | {"direction": direction})[0].items():
        assert_array_equal(age, expected * (direction in (way, "both")))


@pytest.mark.parametrize("direction", ["sensors", "commands"])
class TestRandomLinkFaults:
    def aged(self, direction, kind, **settings):
        age, injected = ages(fault(kind, direction=direction, start_s=0.01, **settings), 1.5)
        return age[direction], injected[direction]

    def test_loss(self, direction):
        age, injected = self.aged(direction, "link_loss", probability=0.2)
        assert np.count_nonzero(age) == injected["lost"] == pytest.approx(0.2 * len(age), rel=0.2)

    def test_jitter(self, direction):
        age, _ = self.aged(direction, "link_jitter", delay_s=0.003)
        # The newest packet is at least n ticks old if none of the last n has come.
        shares = [np.mean(age >= n) for n in range(1, 5)]
        assert_allclose(shares, np.cumprod([3 / 4, 2 / 4, 1 / 4, 0]), atol=0.045)
        assert age.max() == 3

    def test_a_duplicate_takes_the_next_ticks_place(self, direction):
        age, injected = self.aged(direction, "link_duplicate", probability=0.1)
        assert injected["duplicated"] == pytest.approx(0.1 * len(age), rel=0.25)
        assert np.count_nonzero(age) == pytest.approx(injected["duplicated"], abs=1)

    def test_a_reordered_packet_never_undoes_a_newer_one(self, direction):
        age, injected = self.aged(direction, "link_reorder", probability=0.1)
        assert injected["reordered"] == pytest.approx(0.1 * len(age), rel=0.25)
        assert np.mean(age > 0) == pytest.approx(1 - 0.9**2, abs=0.045)  # its own tick, and the one it takes
        assert np.diff(age).max() == 1


@pytest.mark.parametrize(("actuator", "name"), [("phi", "phi"), ("elevator", "elevator_rad")])
class TestActuators:
    def position(self, name, *faults):
        return fly(*faults, controller=scripted((0.08, 0.1, 0.02)), duration_s=0.4)[name]

    def test_stuck(self, actuator, name):
        position = self.position(name, fault("actuator_stuck", actuator=actuator, **WINDOW))
        assert_array_equal(np.diff(position)[90:] == 0, INSIDE[90:-1])

    def test_rate_limit(self, actuator, name):
        limit = {"rate_per_s": 0.01} if actuator == "phi" else {"rate_deg_s": np.degrees(0.01)}
        position = self.position(name, fault("actuator_rate_limit", actuator=actuator, **limit, **WINDOW))
        assert_allclose(np.diff(position)[DURING], 0.01 / 1000)

    @pytest.mark.parametrize("to", ["min", "max"])
    def test_hardover(self, actuator, name, to):
        position = self.position(name, fault("actuator_hardover", actuator=actuator, to=to))
        stops = (0.05, 1.5) if actuator == "phi" else np.radians([-20, 20]).tolist()
        assert position[-1] == pytest.approx(stops[to == "max"], abs=1e-3)


def stepped(coefficient, term, values):
    table = vehicle_table()
    table["coefficients"][coefficient][term] = values
    return table


def gust(t):
    return (1 - np.cos(2 * np.pi * (t - 0.1) / 0.2)) / 2 * np.array([60, 20])


STEEPER = stepped("moment", "alpha", [0.16277, 5.139 * 1.5 + 0.1, 6.8888])
OFFSET = stepped("drag", "alpha", [0.012131, -0.07402, 7.9641])


@pytest.mark.parametrize(
    ("settings", "during"),
    [
        (fault("actuator_effectiveness", actuator="phi", loss=0.3), lambda t, x, u: rates(x, u * [0.7, 1])),
        (
            fault("actuator_effectiveness", actuator="elevator", loss=0.4),
            lambda t, x, u: rates(x, u * [1, 0.6]),
        ),
        (fault("gust", headwind_ft_s=60, updraught_ft_s=20), lambda t, x, u: rates(x, u, wind=gust(t))),
        (
            fault("coefficient_step", coefficient="moment.alpha[1]", scale=1.5, add=0.1),
            lambda t, x, u: rates(x, u, vehicle=STEEPER),
        ),
        (
            fault("coefficient_step", coefficient="drag", add=0.002),
            lambda t, x, u: rates(x, u, vehicle=OFFSET),
        ),
    ],
)
def test_a_vehicle_fault_changes_the_equations(settings, during):
    run = fly(settings | WINDOW, controller=scripted(), duration_s=0.35, rate_hz=10_000)
    states, _ = refly(run, lambda t, x, u: during(t, x, u) if 0.1 <= t < 0.3 else rates(x, u))
    error, motion = np.abs(run.states - states).max(axis=0), np.ptp(states, axis=0)
    assert (error[:5] < 2e-3 * motion[:5]).all()


def test_burnt_fuel_stays_burnt():
    burn = fault("fuel_burn", per_s=10, start_s=0.1, duration_s=0.03)
    run = fly(burn, controller=scripted(), duration_s=0.2, rate_hz=100)

    def burning(t, x, u):
        return rates(x, u, fuel=0.5 - 0.1 * np.clip(np.floor(100 * t) - 9, 0, 3))

    assert_allclose(run["gamma_rad"], refly(run, burning)[0][:, 1], rtol=1e-5, atol=1e-10)


def test_turbulence_has_its_strength_and_length():
    run = fly(fault("turbulence", sigma_ft_s=2, length_ft=400), commands=[], duration_s=20)
    x, u = run.states[0], run.actuators[0]
    # What is left of the rates of gamma and Q, after the vehicle's own motion, is the wind's.
    rows = [1, 4]
    point = np.hstack([run.states, run.actuators])
    at = np.arange(0, len(point) - 1, 10)
    middle = (point[at] + point[at + 1]) / 2
    left = (point[at + 1] - point[at])[:, rows] * 1000 - [rates(z[:11], z[11:])[rows] for z in middle]
    per_ft_s = np.array([rates(x, u, wind=wind)[rows] for wind in np.eye(2)])
    for wind in np.linalg.solve(per_ft_s.T, left.T):
        assert wind.std() == pytest.approx(2, rel=0.15)
        assert np.corrcoef(wind[1:], wind[:-1])[0, 1] == pytest.approx(np.exp(-78.2 / 400), abs=0.05)


@pytest.mark.parametrize(
    "settings",
    [
        NOISE,
        fault("sensor_noise", signal="altitude_ft", sigma=1),
        fault("sensor_dropout", signal="gamma_rad", probability=0.5),
        fault("link_loss", probability=0.3),
        fault("link_jitter", direction="both", delay_s=0.005),
        fault("link_duplicate", probability=0.3),
        fault("link_reorder", probability=0.3),
        fault("turbulence", sigma_ft_s=3),
    ],
    ids=lambda settings: settings["kind"],
)
def test_random_faults_follow_the_seed(settings):
    first, again, other = (
        fly(settings, seed=n, duration_s=0.2).summary["trajectory_sha256"] for n in (1, 1, 2)
    )
    assert first == again != other


def test_another_fault_leaves_the_noise_as_it_was():
    alone = fly(NOISE, duration_s=0.2)
    joined = fly(fault("sensor_noise", signal="eta1", sigma=1), NOISE, duration_s=0.2)
    assert_allclose(noise(joined, "altitude_ft"), noise(alone, "altitude_ft"), atol=1e-9)


@pytest.mark.parametrize(
    ("other", "kept"),
    [
        (fault("sensor_noise", signal="altitude_ft", sigma=0), NOISE),
        (NOISE | {"scale": 0}, fault("sensor_noise", signal="altitude_ft", sigma=1)),
        (fault("link_loss", probability=0), fault("link_loss", probability=0.3)),
        (fault("turbulence", sigma_ft_s=0), fault("turbulence", sigma_ft_s=2)),
    ],
)
def test_a_fault_of_no_strength_changes_nothing(other, kept):
    runs = [fly(*faults, duration_s=0.2) for faults in ([kept], [other, kept], [kept, other])]
    assert len({run.summary["trajectory_sha256"] for run in runs}) == 1


def test_more_noise_on_a_sensor_adds_to_the_standard_noise():
    more = fault("sensor_noise", signal="altitude_ft", sigma=1e-6)
    alone, joined = (
        noise(fly(*faults, duration_s=0.2), "altitude_ft") for faults in ([NOISE], [more, NOISE])
    )
    assert 0 < np.abs(joined - alone).max() < 1e-5


def test_an_outage_leaves_later_random_losses_as_they_were():
    loss = fault("sensor_dropout", signal="eta1", probability=0.5)
    outage = fault("sensor_dropout", signal="eta1", duration_s=0.01)
    alone, joined = (fly(*faults, duration_s=0.2)["valid"] for faults in ([loss], [outage, loss]))
    assert_array_equal(alone[10:], joined[10:])


@pytest.mark.parametrize("rate_hz", [30, 250, 333, 1000])
@pytest.mark.parametrize("each_s", [0.05, 0.1, 0.15, 0.037])
def test_adjoining_windows_leave_no_gap_and_no_overlap(rate_hz, each_s):
    starts = np.cumsum([1.0, *[each_s] * 11]).tolist()
    parts = [
        fault("sensor_bias", signal="eta3", bias=1, start_s=start, duration_s=each_s) for start in starts
    ]
    whole = parts[0] | {"duration_s": 12 * each_s}
    idle = {"controller": scripted(), "commands": [], "rate_hz": rate_hz, "duration_s": 3}
    assert_array_equal(noise(fly(*parts, **idle), "eta3"), noise(fly(whole, **idle), "eta3"))


def test_a_coupling_adds_the_true_source_whatever_its_sensor_reads():
    faults = [
        {"kind": "sensor_bias", "signal": "eta1_rate", "bias": 5},
        {"kind": "sensor_coupling", "signal": "eta3", "source": "eta1_rate", "gain": -0.002},
    ]
    run = hil.run(mode="inprocess", duration_s=1, overrides={"faults": faults})
    assert run["eta1_rate"].any() and (run["measured_eta3"] == run["eta3"] - 0.002 * run["eta1_rate"]).all()


@pytest.mark.parametrize("time_constant_s", [0.0002, 0.05])
def test_a_lag_is_scipys_first_order_filter_from_rest(time_constant_s):
    lag = {"kind": "sensor_lag", "signal": "eta1", "time_constant_s": time_constant_s, "start_s": 0.5}
    run = hil.run(mode="inprocess", duration_s=2, overrides={"faults": [lag]})
    true, time_s = run["eta1"][500:], run["time_s"][:-500]
    expected = true[0] + lsim(([1], [time_constant_s, 1]), true - true[0], time_s)[1]
    assert run["measured_eta1"][500:] == pytest.approx(expected, abs=1e-12) != true
