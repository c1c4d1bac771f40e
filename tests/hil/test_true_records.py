"""A record is what flew, and says so when it has been damaged."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import hil
from tests.conftest import ROOT
from tests.support.fake_time import Script
from tests.support.flights import USER_LAW
from tests.support.peers import HELLO, PATIENCE_S
from tests.support.terminal import hil_command
from tools import harness


def stored_controller(folder):
    return tomllib.loads(Path(folder, "scenario.toml").read_text())["controller"]


@pytest.fixture(params=["format 2", "thinned", "format 1"])
def folder(request):
    if request.param == "format 1":
        return Path(shutil.copytree(ROOT / "tests/data/release-0.1.0/run", "run"))
    every = 7 if request.param == "thinned" else 1
    return hil.run(mode="inprocess", duration_s=0.1, out="run", overrides={"record.every": every}).folder


def test_the_stored_controller_is_the_one_that_flew(start):
    Path("s.toml").write_text("duration_s = 0.2\ncontroller.k_velocity = 1")
    plant = start("plant-server", "s.toml", "--bind=ipc://link", "--mode=lockstep", "--out=run")
    start("fcs", "--connect=ipc://link")
    assert plant.wait(PATIENCE_S) == 0
    assert stored_controller("run")["k_velocity"] == 5.6
    again = hil.run("run/scenario.toml", mode="inprocess")
    assert again.summary["trajectory_sha256"] == hil.open_run("run").summary["trajectory_sha256"]


@pytest.mark.parametrize(
    "hello", [{}, {"law": USER_LAW, "settings_sha256": "other"}, {"law": "planted:Law", "settings": {}}]
)
def test_a_controller_that_the_plant_cannot_vouch_for_is_stored_as_external(capsys, hello):
    class Other(Script):
        def hello(self):
            self.peer.send(HELLO | hello)

    Other().fly({"controller": {"law": USER_LAW, "gain": 0.6}, "duration_s": 0.01})
    assert stored_controller("fake") == {"law": "external"}
    assert "the law was not rerun" in hil_command(capsys, "replay", "fake").stdout
    with pytest.raises(hil.InputError, match="an external controller flew this"):
        hil.run("fake/scenario.toml", mode="inprocess")


@pytest.mark.parametrize("lost_bytes", [1, 1000])
def test_a_truncated_record_neither_passes_nor_matches(folder, lost_bytes):
    ticks = folder / "ticks.bin"
    ticks.write_bytes(ticks.read_bytes()[:-lost_bytes])
    run = hil.open_run(folder)
    assert (run.passed, run.summary["complete"]) == (False, False)
    assert "damaged: ticks.bin holds" in run.summary["reasons"][0]
    assert not hil.replay(folder).matches


def test_a_record_without_its_events_is_not_replayed(capsys, folder):
    (folder / "events.jsonl").write_text("")
    assert not hil.open_run(folder).passed
    done = hil_command(capsys, "replay", folder)
    assert done.returncode == 2 and "events.jsonl: damaged" in done.stderr


def without_each_key(document):
    for key, value in document.items():
        yield {other: kept for other, kept in document.items() if other != key}
        if isinstance(value, dict):
            yield from (document | {key: part} for part in without_each_key(value))


@pytest.mark.parametrize("name", ["summary.json", "record.json", "events.jsonl"])
def test_a_missing_key_is_named_or_does_no_harm(name):
    hil.run(mode="inprocess", duration_s=0.01, out="run")
    path, refused = Path("run", name), 0
    for document in without_each_key(json.loads(path.read_text())):
        path.write_text(json.dumps(document) + "\n")
        try:
            hil.replay("run")
            hil.open_run("run").export("run.csv")
        except hil.InputError as error:
            assert name in str(error) and "missing required field" in str(error)
            refused += 1
    assert refused >= 4


def test_a_build_is_known_by_its_code():
    hil.run(mode="inprocess", duration_s=0.01, out="run")
    assert hil.replay("run").tolerance == 0
    header = json.loads(Path("run/record.json").read_text())
    header["written_by"]["code"] = "another"
    Path("run/record.json").write_text(json.dumps(header))
    replay = hil.replay("run")
    assert (replay.tolerance, replay.matches, replay.exact) == (1e-8, True, True)


def test_replay_notices_a_scenario_that_is_not_what_flew():
    scenario = hil.run(mode="inprocess", duration_s=0.01, out="run").folder / "scenario.toml"
    scenario.write_text(scenario.read_text().replace("k_alpha = 2.0", "k_alpha = 9.0"))
    assert hil.replay("run").difference == (0, "controller.k_alpha", 9, 2)


def test_a_released_controller_replays_although_it_reports_no_waiting():
    class Released(Script):
        def hello(self):
            self.peer.send(HELLO | {"law": "dnn", "settings": self.setup.controller.settings})

        def answer(self, frame):
            return harness.pack_command(self.pilot.step(frame) | {"missing": 0})

    Released().fly({"faults": [{"kind": "sensor_dropout", "signal": "gamma_rad", "duration_s": 0.01}]})
    replay = hil.replay("fake")
    assert replay.matches and replay.law_rerun
