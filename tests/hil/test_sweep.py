import json
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import hil
from hil.reports.folders import report
from plant_server.vehicle.spec import DEFAULT_VEHICLE
from tests.support.terminal import hil_command

# It passes from a fuel of about 0.3 down, since a lighter vehicle needs less alpha.
LIGHT = {"requirements": [{"signal": "alpha_rad", "max": 0.025}], "duration_s": 0.01}


def alone(overrides):
    return hil.run(mode="inprocess", overrides=overrides | {"record.every": 10**6})


def test_each_combination_is_the_flight_that_hil_run_gives(capsys):
    varied = ["--vary=controller.law=dnn,lqr", "--vary=start.altitude_ft=85000, 134000", "--vary=fuel=0.2,1"]
    done = hil_command(capsys, "sweep", *varied, "--duration=0.2", "--out=s", "--json", "--junit=j.xml")
    flown, keys = hil.open_sweep("s"), ("controller.law", "start.altitude_ft", "fuel")
    combinations = [
        dict(zip(keys, one, strict=True)) for one in product(("dnn", "lqr"), (85000, 134000), (0.2, 1))
    ]
    assert (done.returncode, json.loads(done.stdout)) == (1, flown.summary)
    assert [case["values"] for case in flown.summary["cases"]] == combinations
    for values, outcome in zip(combinations, flown.outcomes, strict=True):
        if values["start.altitude_ft"] == 85000:
            assert (
                outcome["trajectory_sha256"]
                == alone(values | {"duration_s": 0.2}).summary["trajectory_sha256"]
            )
        else:
            assert not outcome["passed"] and "cannot trim" in outcome["reasons"]
    assert flown.to_pandas()["controller.law"].tolist() == ["dnn"] * 4 + ["lqr"] * 4
    cases = ElementTree.parse("j.xml").findall(".//testcase")
    assert [case.find("failure") is None for case in cases] == flown["passed"].tolist()
    assert "4 of 8 passed" in report([Path("s")], None).read_text()


def test_values_may_be_lists_and_tables(capsys):
    noise = "--vary=faults=[],[{kind='standard_noise', scale=1}, {kind='link_loss', probability=0.1}]"
    assert hil_command(capsys, "sweep", noise, "--vary=seed=1,2", "--duration=0.1", "--out=s").returncode == 0
    assert len(set(hil.open_sweep("s")["trajectory_sha256"])) == 3
    assert "Where it passes" in report([Path("s")], None).read_text()


def test_the_delay_limit_of_dnn(capsys):
    done = hil_command(capsys, "sweep", "--find=delay_ticks=1:100", "--out=s", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"passes": 53, "fails": 54})


@pytest.mark.parametrize(("resolution", "span"), [(None, 1e-3), (0.05, 0.05)])
def test_a_real_key_is_bisected_to_its_resolution(resolution, span):
    found = hil.run_sweep(find={"fuel": (0, 1)}, resolution=resolution, overrides=LIGHT, out="s", workers=1)
    assert found.passed and span / 2 < found.fails - found.passes <= span
    assert [alone(LIGHT | {"fuel": fuel}).passed for fuel in (found.passes, found.fails)] == [True, False]


@pytest.mark.parametrize(
    ("ends", "cause"), [("1:0", "1.0 was to pass, but fails"), ("0:0.01", "was to fail")]
)
def test_ends_that_do_not_behave_find_nothing(capsys, ends, cause):
    light = ["--set=requirements=[{signal='alpha_rad', max=0.025}]", "--duration=0.01", "--workers=1"]
    done = hil_command(capsys, "sweep", f"--find=fuel={ends}", *light, "--out=s", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (1, {"passes": None, "fails": None})
    assert cause in done.stderr


@pytest.mark.parametrize("job", [{"vary": {"fuel": np.linspace(0, 1, 5)}}, {"find": {"fuel": (0, 1)}}])
def test_it_resumes_and_is_never_mixed_with_another(job):
    def fly(**changes):
        return hil.run_sweep(**{"overrides": LIGHT, "out": "s", "workers": 1} | job | changes)

    whole, journal = fly().outcomes, Path("s/outcomes.jsonl")
    kept = journal.read_text().splitlines(keepends=True)[:3]
    journal.write_text("".join(kept))
    first = Path("s/cases/0/scenario.toml").stat().st_mtime_ns
    assert not hil.open_sweep("s").passed
    assert fly().outcomes == whole
    assert Path("s/cases/0/scenario.toml").stat().st_mtime_ns == first
    for other in ({"rate_hz": 500}, {next(iter(job)): {"fuel": (0, 0.9)}}):
        with pytest.raises(hil.InputError, match="another sweep"):
            fly(**other)
    with pytest.raises(hil.InputError, match="another sweep"):
        hil.run_campaign(runs=9, out="s")


def test_a_varied_file_that_was_edited_is_noticed():
    for name in ("a.toml", "b.toml"):
        Path(name).write_text(DEFAULT_VEHICLE.read_text())
    job = {"vary": {"vehicle": ["a.toml", Path("b.toml")]}, "duration_s": 0.01, "out": "s", "workers": 1}
    assert hil.run_sweep(**job).passed
    Path("b.toml").write_text(DEFAULT_VEHICLE.read_text().replace("area_ft2 = 17.0", "area_ft2 = 17.5"))
    with pytest.raises(hil.InputError, match="another sweep"):
        hil.run_sweep(**job)


def test_the_summary_is_strict_json_and_lists_the_commands_cut_off(capsys):
    varied = ["--vary=limits.velocity_peak_ft_s=inf", "--vary=commands[0].at_s=0,5"]
    for _ in ("flown", "resumed"):
        done = hil_command(capsys, "sweep", *varied, "--duration=0.01", "--workers=1", "--out=s", "--json")
        summary = json.loads(done.stdout, parse_constant=pytest.fail)
        assert [command["at_s"] for command in summary["commands_cut_off"]] == [5]
        assert "commands cut off" in done.stderr
