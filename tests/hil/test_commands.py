"""hil init, config, trim and linearize, and --set."""

import json
import os
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import hil
from hil.flying.prepare import prepare
from plant_server.vehicle.spec import load_vehicle
from tests.support.terminal import hil_command


def test_the_template_holds_the_defaults(capsys):
    assert hil_command(capsys, "init", "new/s.toml").returncode == 0
    assert prepare(Path("new/s.toml"), {}).plan.scenario == prepare(None, {}).plan.scenario


def test_the_templates_examples_are_valid_and_relative_to_it(capsys):
    hil_command(capsys, "init", "new/s.toml")
    hil_command(capsys, "init", "--vehicle", "new/my-vehicle.toml")
    path = Path("new/s.toml")
    path.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text()))
    plan = prepare(path, {}).plan
    assert (plan.scenario.vehicle, plan.vehicle) == ("new/my-vehicle.toml", load_vehicle())
    assert len(plan.scenario.faults) == 2


def test_a_file_is_replaced_only_by_force_and_through_its_link(capsys):
    Path("mine.toml").write_text("fuel = 1")
    Path("link.toml").symlink_to("mine.toml")
    assert hil_command(capsys, "init", "link.toml").returncode == 2
    assert Path("mine.toml").read_text() == "fuel = 1"
    assert hil_command(capsys, "init", "link.toml", "--force").returncode == 0
    assert "[start]" in Path("mine.toml").read_text()


def test_a_pipe_is_never_replaced(capsys):
    os.mkfifo("pipe")
    assert hil_command(capsys, "init", "pipe", "--force").returncode == 2
    assert Path("pipe").is_fifo()


def test_a_file_saved_on_windows_reads_the_same():
    Path("s.toml").write_text("fuel = 0.3\nseed = 4\n", encoding="utf-8-sig", newline="\r\n")
    scenario = prepare(Path("s.toml"), {}).plan.scenario
    assert (scenario.fuel, scenario.seed) == (0.3, 4)


@pytest.mark.parametrize("law", ["dnn", "dnn-paper"])
def test_config_holds_every_setting(capsys, law):
    hil_command(capsys, "config", "--law", law, "--set", "controller.k_velocity=2.5", "--out", "c.toml")
    table = tomllib.loads(Path("c.toml").read_text())["controller"]
    assert (table["law"], table["k_velocity"], table["m2"]) == (law, 2.5, 1.3)
    assert prepare(None, {"controller": table}).controller.table() == table


def test_another_law_leaves_the_files_settings_behind():
    Path("s.toml").write_text("[controller]\nlaw = 'dnn'\nk_velocity = 9")
    gains = [
        prepare(Path("s.toml"), {}, law).controller.settings["k_velocity"] for law in ("dnn", "dnn-paper")
    ]
    assert gains == [9, 1]


def test_trim(capsys):
    found = hil.trim(overrides={"fuel": 0})
    printed = json.loads(hil_command(capsys, "trim", "--json", "--set", "fuel=0").stdout)
    assert printed == {"state": found.state.tolist(), "input": found.input.tolist()}
    assert printed["input"] == pytest.approx([0.225338126, 0.093960052])
    assert re.search(r"phi +0.26065898", hil_command(capsys, "trim").stdout)


def test_linearize(capsys):
    printed = json.loads(hil_command(capsys, "linearize", "--json").stdout)
    assert (np.shape(printed["A"]), np.shape(printed["B"])) == ((11, 11), (11, 2))
    assert printed == {name: matrix.tolist() for name, matrix in hil.linearize()._asdict().items()}
    assert "poles (rad/s)\n  +3.5735\n" in hil_command(capsys, "linearize").stdout


def test_set_reaches_tables_and_lists(capsys):
    Path("s.toml").write_text("fuel = 0.1\nseed = 3")
    changes = [
        "fuel=0.7",
        "commands[0].altitude_ft=84000",
        "commands[1].at_s=9",
        "faults[0].kind=standard_noise",
    ]
    options = [f"--set={change}" for change in changes]
    done = hil_command(capsys, "run", "s.toml", "--mode=inprocess", "--duration=0.1", "--out=run", *options)
    flown = tomllib.loads(Path("run/scenario.toml").read_text())
    assert (done.returncode, flown["fuel"], flown["seed"]) == (0, 0.7, 3)
    assert flown["commands"] == [{"at_s": 0, "velocity_ft_s": 8820, "altitude_ft": 84000}, {"at_s": 9}]
    assert flown["faults"][0]["kind"] == "standard_noise"


def test_a_failed_flight_exits_with_1(capsys):
    done = hil_command(capsys, "run", "--mode=inprocess", "--law=dnn-paper")
    assert done.returncode == 1
    assert "left the envelope" in done.stdout


def test_a_command_that_the_duration_cuts_off_is_listed_and_the_run_flies_again(capsys):
    Path("s.toml").write_text("commands = [{altitude_ft = 85100}, {at_s = 60, velocity_ft_s = 8000}]")
    done = hil_command(capsys, "run", "s.toml", "--mode=inprocess", "--duration=1", "--out=run")
    assert done.returncode == 0 and "commands cut off   1, at 60 s" in done.stdout
    summary = hil.open_run("run").summary
    assert summary["commands_cut_off"] == [{"at_s": 60, "velocity_ft_s": 8000}]
    assert hil.run("run/scenario.toml", mode="inprocess").summary == summary


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_with_json_standard_output_holds_the_summary_alone(command, mode):
    Path("noisy.py").write_text(
        "import os\n"
        "print('importing')\n"
        "class Law:\n"
        "    def __init__(self, session): self.trim = session.actuators; os.write(1, b'starting')\n"
        "    def step(self, measurement, reference): print('stepping'); return self.trim\n"
    )
    done = command(
        "hil", "run", f"--mode={mode}", "--duration=0.01", "--law=noisy:Law", "--out=run", "--json"
    )
    assert json.loads(done.stdout) == json.loads(Path("run/summary.json").read_text())
    assert done.returncode == 0 and "PASS" in done.stderr


def test_an_older_junit_file_does_not_outlive_a_refusal(capsys):
    assert hil_command(capsys, "run", "--mode=inprocess", "--duration=0.01", "--junit=j.xml").returncode == 0
    assert hil_command(capsys, "run", "--set=feul=1", "--junit=j.xml").returncode == 2
    assert not Path("j.xml").exists()
