"""Margins measured in flight, against python-control's on the linear loop."""

import json
import math
import shlex
import shutil
from pathlib import Path

import control
import numpy as np
import pytest

import hil
from fcs.laws.built_in.dnn import DnnSettings
from fcs.signals import INPUTS
from hil.design import loop, measuring
from hil.flying.prepare import prepare
from tests.support.own_laws import TEMPLATES, c_law
from tests.support.peers import PATIENCE_S, read_until
from tests.support.terminal import hil_command

SPEED = 7820
W = np.geomspace(0.2, 150, 3000)


def with_integrators(proportional, integral, integrated):
    """From the rigid states to the commands, with forward Euler's half tick of lag."""
    s = 1j * W[:, None, None]
    return np.array(proportional) + np.array(integral) @ np.array(integrated) * (np.exp(-s / 2000) / s)


def linear_law(law):
    if law == "lqr":
        gain = -np.array(prepare(None, {}, law).controller.settings["gain"])
        return with_integrators(gain[:, :5], gain[:, 5:], np.eye(5)[[0, 2]])
    if law == "dnn":
        sensed = np.eye(5)[loop.MEASURED] / [1, 1, SPEED, 1, 1]
        return loop.law(DnnSettings(), 1000).response(np.exp(1j * W / 1000))[..., loop.SENSED] @ sensed
    slow, steep = np.array([-1, 0, 0, 0, 0]), np.array([0, 1, 0.2 / SPEED, 0, 0])
    return with_integrators(
        [0.04 * slow, 30 * steep + [0, 0, 0, 8.5, 1.4]], np.diag([0.02, 12]), [slow, steep]
    )


@pytest.mark.parametrize(("law", "delay_ticks"), [("lqr", 1), ("dnn", 1), ("dnn", 20), ("own:Law", 1)])
def test_they_agree_with_linear_analysis(law, delay_ticks):
    shutil.copy(TEMPLATES / "python/law.py", "own.py")
    changes = {"delay_ticks": delay_ticks}
    measured = hil.margins(law=law, overrides=changes)
    plant = hil.state_space(overrides=changes, actuators=True, delay=True)(1j * W).transpose(2, 0, 1)[:, :5]
    sensitivity = np.linalg.inv(np.eye(2) - linear_law(law) @ plant)
    for index, name in enumerate(INPUTS):
        broken = control.frd(1 / sensitivity[:, index, index] - 1, W)
        gains, phases, _, _, crossovers, _ = control.stability_margins(broken, returnall=True)
        gains, ours = gains[(gains > 0.01) & (gains < 100)], measured.margins[name]
        delay_s = min(np.radians(phases % 360) / crossovers)
        assert [ours.gain_down.value, ours.gain_up.value, ours.delay_s.value] == pytest.approx(
            [max(gains[gains < 1], default=0), min(gains[gains > 1]), delay_s], rel=0.01
        )
        assert ours.phase_deg.value == pytest.approx(min(abs(phases)), abs=0.5)
        assert measured.disks[name].value == pytest.approx(
            1 / abs(sensitivity[:, index, index] - 0.5).max(), rel=0.01
        )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"controller.law": "dnn-paper"}, "the loop is unstable: left the envelope"),
        ({"controller.k_pitch_rate": 230}, "the loop is unstable"),
        (
            {"faults": [{"kind": "sensor_quantise", "signal": "pitch_rate_rad_s", "step": 0.003}]},
            "too nonlinear",
        ),
        (
            {"faults": [{"kind": "actuator_rate_limit", "actuator": "phi", "rate_per_s": 0.01}]},
            "phi loop is too non",
        ),
    ],
)
def test_a_loop_that_cannot_be_measured_gives_no_margins(changes, reason):
    measured = hil.margins(overrides=changes)
    assert not measured.margins and reason in measured.reasons[0]


@pytest.mark.parametrize("k_altitude", [-0.01, -0.0005, 0.0005, 0.01])
def test_a_slow_pole_is_unstable_only_if_it_grows(k_altitude):
    measured = hil.margins(law=c_law("c"), rate_hz=250, overrides={"controller.k_altitude": k_altitude})
    unstable = ["the loop is unstable: the altitude error drifts ever faster"]
    assert measured.reasons == (unstable if k_altitude < 0 else [])


def test_a_limit_beyond_the_band_is_given_as_a_bound_and_not_as_none(monkeypatch):
    true = hil.margins(law="lqr", rate_hz=200).margins["elevator_rad"].gain_up
    monkeypatch.setattr(measuring, "HIGH_HZ", 0.8 * true.frequency_rad_s / math.tau)
    narrow = hil.margins(law="lqr", rate_hz=200)
    assert 1 < narrow.margins["elevator_rad"].gain_up.value < true.value
    assert "lies beyond the band" in narrow.notes[0]


def test_the_command_says_which_faults_it_left_out(capsys):
    Path("s.toml").write_text('faults = [{kind = "standard_noise"}]')
    done = hil_command(capsys, "margins", "s.toml", "--rate=200", "--json", "--out=m")
    printed = json.loads(done.stdout)
    assert (done.returncode, list(printed)) == (0, list(INPUTS))
    assert 0.4 < printed["elevator_rad"]["gain_down"]["value"] < 0.6
    assert "not a steady part of the loop: standard_noise" in done.stderr
    assert "Nichols" in Path("m/report.html").read_text()
    assert hil_command(capsys, "margins", "--set=faults=[{kind='standard_noise'}]").returncode == 2


def test_an_external_controller_is_a_black_box_with_the_same_margins(start):
    bench = start("hil", "margins", "--external", "--rate=100", "--period=20", "--json")
    words = shlex.split(read_until(bench.stderr, "start a controller").partition("example:")[2])
    start(*words)
    printed = json.loads(bench.communicate(timeout=PATIENCE_S)[0])
    assert printed == hil.margins(rate_hz=100, period_s=20).document()
    assert printed["phi"]["phase_deg"]["value"] > 30


def test_a_gyro_that_feels_the_first_mode_takes_the_gain_margin_at_its_frequency():
    fault = {"kind": "sensor_coupling", "signal": "pitch_rate_rad_s", "source": "eta1_rate", "gain": -0.0003}
    gain, frequency = hil.margins(overrides={"faults": [fault]}).margins["elevator_rad"].gain_up
    assert gain < 2 and frequency == pytest.approx(abs(hil.linearize().A[6, 5]) ** 0.5, rel=0.02)


def test_a_law_that_runs_slower_than_the_ticks_is_measured_below_its_images():
    slow = (
        "    const double *x = in->state;",
        "    if (in->tick % 5) return NULL;\n    const double *x = in->state;",
    )
    margins = hil.margins(law=c_law("c", slow, ("/ session.rate_hz", "* 5 / session.rate_hz"))).margins
    sampled = hil.margins(law=c_law("d"), rate_hz=1000, overrides={"delay_ticks": 3}).margins
    assert margins["elevator_rad"].gain_up.value == pytest.approx(
        sampled["elevator_rad"].gain_up.value, rel=0.05
    )
