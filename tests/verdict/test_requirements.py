"""The user's own requirements, against NumPy on the whole record."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tomli_w

import hil
from tests.support.fake_time import MS, Tardy
from tests.support.inprocess import NOISE, fly
from tests.support.peers import LENIENT
from tests.support.terminal import hil_command

REQUIREMENTS = [
    {"name": "alpha", "signal": "alpha_rad", "min": -0.07, "max": 0.07},
    {"name": "floor", "signal": "altitude_error_ft", "min": -0.01, "start_s": 0.5, "duration_s": 3},
    {"name": "effort", "signal": "elevator_rate_deg_s", "rms_max": 1, "start_s": 1},
    {"name": "climb", "signal": "altitude_ft", "min": 85001, "settle_s": 2, "start_s": 0.25},
]
CHANGES = {"requirements": REQUIREMENTS, "faults": [NOISE], "duration_s": 5}


@pytest.fixture(scope="module")
def whole():
    return fly(**CHANGES)


def only(run):
    (checked,) = run.summary["requirements"]
    return checked


def test_each_has_its_worst_value_time_and_margin(whole):
    alpha, error = whole["alpha_rad"], (whole["altitude_ft"] - whole["altitude_ref_ft"])[500:3500]
    rate = np.degrees(np.diff(whole["elevator_rad"]))[999:] * 1000
    rms, settled = np.sqrt(np.mean(rate**2)), np.flatnonzero(whole["altitude_ft"] < 85001)[-1] + 1
    expected = [
        (True, alpha.max(), alpha.argmax() / 1000, 0.07 - alpha.max()),
        (False, error.min(), 0.5 + error.argmin() / 1000, error.min() + 0.01),
        (False, rms, 1 + abs(rate).argmax() / 1000, 1 - rms),
        (True, settled / 1000 - 0.25, settled / 1000, 2.25 - settled / 1000),
    ]
    for checked, figures in zip(whole.summary["requirements"], expected, strict=True):
        assert [checked[key] for key in ("passed", "worst", "at_s", "margin")] == pytest.approx(figures)
    assert [reason.split("'")[1] for reason in whole.summary["reasons"]] == ["floor", "effort"]


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_they_see_every_tick_whatever_the_thinning_and_mode(whole, mode):
    thin = hil.run(mode=mode, overrides=CHANGES | LENIENT | {"record.every": 1700})
    assert len(thin.rows) == 3
    assert thin.summary["requirements"] == whole.summary["requirements"]


def test_a_campaign_holds_each_case_to_them():
    flown = hil.run_campaign(runs=3, out="c", overrides=CHANGES, workers=1)
    alone = hil.run(flown.scenario(2), mode="inprocess").summary["requirements"]
    assert [flown[f"requirement.{one['name']}.worst"][2] for one in alone] == [one["worst"] for one in alone]
    tally = flown.summary["requirements"][2]
    assert (tally["passed"], tally["worst"]) == (0, flown["requirement.effort.worst"].max())


def test_one_tick_breaks_a_requirement_and_the_ticks_beside_its_window_do_not():
    spike = {"kind": "sensor_bias", "signal": "eta3", "bias": 9, "start_s": 2.048, "duration_s": 0.001}
    windows = [{"duration_s": 2.048}, {"start_s": 2.048, "duration_s": 0.001}, {"start_s": 2.049}]
    bounds = [{"name": str(n), "signal": "measured_eta3", "max": 1} | one for n, one in enumerate(windows)]
    checks = fly(spike, requirements=bounds, duration_s=3).summary["requirements"]
    assert [checked["passed"] for checked in checks] == [True, False, True]


def test_a_timing_is_judged_on_the_ticks_that_have_one():
    run = Tardy(takes_ns={50: MS // 2}).fly({"requirements": [{"signal": "round_trip_us", "max": 400}]})
    assert [only(run)[key] for key in ("passed", "worst", "at_s")] == [False, 500, 0.05]


@pytest.mark.parametrize(
    ("requirement", "changes", "note"),
    [
        ({"signal": "altitude_ft", "min": 9e4, "settle_s": 0.5}, {}, "does not settle"),
        ({"signal": "altitude_ft", "min": 0}, {"controller.law": "dnn-paper"}, "ended inside its window"),
        ({"signal": "phi", "min": 0, "start_s": 0.9}, {"controller.law": "dnn-paper"}, "ended before"),
        (
            {"signal": "beta_phi", "max": 1},
            {"controller.law": "tests.support.flights:Damper"},
            "not a number",
        ),
        (
            {"signal": "measured_eta1", "rms_max": 9},
            {"faults": [{"kind": "sensor_nonfinite", "signal": "eta1", "start_s": 0.5, "duration_s": 0.001}]},
            "not a number",
        ),
        (
            {"signal": "measured_eta1", "max": 9},
            {"faults": [{"kind": "sensor_nonfinite", "signal": "eta1", "value": "inf"}]},
            "infinite",
        ),
    ],
)
def test_what_was_not_shown_to_hold_does_not_pass(requirement, changes, note):
    run = hil.run(
        mode="inprocess", duration_s=1, out="run", overrides={"requirements": [requirement]} | changes
    )
    assert not run.passed and not only(run)["passed"] and note in only(run)["note"]
    json.loads(Path("run/summary.json").read_text(), parse_constant=pytest.fail)


def test_the_terminal_junit_and_report_show_each(capsys, whole):
    Path("s.toml").write_text(tomli_w.dumps(CHANGES))
    done = hil_command(capsys, "run", "s.toml", "--mode=inprocess", "--out=run", "--junit=ci/j.xml")
    floor = whole.summary["requirements"][1]
    figures = f"{floor['worst']:.6g} ft", f"{floor['at_s']:g} s", f"{floor['margin']:.3g} ft"
    assert done.returncode == 1
    assert "requirement FAILED floor: worst {} at {}, margin {}".format(*figures) in done.stdout
    assert "<td>{}</td><td>{}</td><td>{}</td>".format(*figures) in hil.open_run("run").report().read_text()
    suite = ElementTree.parse("ci/j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("5", "3")
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert failed == ["verdict", "floor", "effort"]
