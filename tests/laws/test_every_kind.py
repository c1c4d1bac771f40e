"""A law in Python, in C or as an FMU gets all that a built-in one gets."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

import hil
from tests.support.fake_time import MS, Dying
from tests.support.inprocess import NOISE
from tests.support.own_laws import c_law
from tests.support.peers import LENIENT
from tests.support.terminal import hil_command

KINDS = ["python", "c", "fmi2", "fmi3"]
LATE_GAMMA = {"kind": "sensor_dropout", "signal": "gamma_rad", "duration_s": 0.01}
ROUGH = {
    "faults": [NOISE, LATE_GAMMA, {"kind": "link_loss", "probability": 0.1}],
    "controller.k_altitude": 0.25,
}


def fly(law, mode="inprocess", **options):
    return hil.run(mode=mode, law=law, **{"duration_s": 0.3, "overrides": ROUGH | LENIENT} | options)


def test_the_same_law_flies_alike_in_every_kind(laws):
    runs = [fly(law, duration_s=20) for law in laws.values()]
    assert all(run.passed for run in runs)
    assert len({run.summary["trajectory_sha256"] for run in runs}) == 1
    assert len({run["law_climb_cmd_ft_s"][20:].tobytes() for run in runs}) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_it_flies_one_trajectory_in_every_mode_and_replays(laws, kind):
    joined, linked = fly(laws[kind]), fly(laws[kind], "lockstep", out="run")
    assert linked.summary["trajectory_sha256"] == joined.summary["trajectory_sha256"]
    assert linked.summary["law_sha256"] == joined.summary["law_sha256"]
    np.testing.assert_array_equal(linked["law_climb_cmd_ft_s"], joined["law_climb_cmd_ft_s"])
    assert np.isnan(linked.estimates).all()
    restarted = Dying(80, 130 * MS, skipped={30, 31}).fly(ROUGH | {"controller.law": laws[kind]})
    assert restarted.states[:31].tobytes() == joined.states[:31].tobytes()
    for folder in ("run", "fake"):
        replay = hil.replay(folder)
        assert (replay.difference, replay.ticks, replay.law_rerun) == (None, 300, True)


def test_a_sweep_flies_each_kind_and_its_cases_share_no_state(laws):
    requirement = {"requirements": [{"name": "climb", "signal": "law_climb_cmd_ft_s", "max": 9}]}
    vary = {"controller.law": list(laws.values()), "seed": [1, 2]}
    flown = hil.run_sweep(vary=vary, duration_s=1, overrides=requirement, out="s", workers=1)
    assert flown.passed
    assert len(set(flown["trajectory_sha256"])) == len(set(flown["requirement.climb.worst"])) == 1


def test_a_signal_is_in_the_export_and_the_report_by_its_name(library):
    run = fly(library, out="run")
    run.export("run.parquet")
    exported = parquet.read_table("run.parquet")["law_phi_integral"]
    np.testing.assert_array_equal(exported, run["law_phi_integral"])
    page = run.report().read_text()
    assert "phi_integral" in page and "Identification error" not in page
    with pytest.raises(hil.InputError, match="gives no law_phi_integrl; did you mean law_phi_integral"):
        fly(library, overrides={"requirements": [{"signal": "law_phi_integrl", "max": 1}]})


@pytest.mark.parametrize("language", ["python", "c"])
def test_what_init_prints_flies_the_manoeuvre(capsys, command, language):
    printed = hil_command(capsys, "init", "--law", language, "my law").stdout
    line = re.search("to fly it: (.*)", printed)[1] + " --set record.every=1000 --rate 200"
    assert subprocess.run(line, shell=True, capture_output=True, text=True).stdout.endswith("PASS\n")
    assert hil_command(capsys, "init", "--law", language, "my law").returncode == 2


def test_a_file_is_found_beside_the_scenario_that_names_it(library):
    Path("study").mkdir()
    shutil.copy(library, "study")
    Path("study/s.toml").write_text('[controller]\nlaw = "liblaw.so"\nk_altitude = 0.3')
    for law in (None, "study/liblaw.so"):
        run = hil.run("study/s.toml", mode="inprocess", duration_s=0.01, law=law)
        assert run.record.plan().scenario.controller["k_altitude"] == 0.3


def test_a_rebuilt_law_is_neither_resumed_nor_replayed_as_the_same():
    law = c_law("c")
    fly(law, out="run")
    hil.run_campaign(runs=1, duration_s=0.1, law=law, out="mc")
    c_law("c", ("30 * path_error", "31 * path_error"))
    with pytest.raises(hil.InputError, match="has changed since these cases were flown"):
        hil.run_campaign(runs=2, duration_s=0.1, law=law, out="mc")
    assert hil.replay("run").difference[:2] == (0, "law_sha256")
    assert hil.replay("run", law=law).difference.signal.endswith(("answer_rad", "integral_rad"))


@pytest.mark.parametrize("how", ["relative", "absolute", "module"])
def test_no_code_from_inside_a_run_folder_runs_unless_it_is_asked_for(laws, monkeypatch, how):
    mark = Path("ran").absolute()
    if how == "module":
        law = "own:Law"
        Path("own.py").write_text(f"open({str(mark)!r}, 'w').close()\n{Path('own.py').read_text()}")
    else:
        touch = f'__attribute__((constructor)) static void touch(void) {{ fclose(fopen("{mark}", "w")); }}'
        law = c_law("c", ("#include <stddef.h>", f"#include <stdio.h>\n{touch}"))
    folder = fly(law, out="run").folder.absolute()
    moved = shutil.move("own.py" if how == "module" else law, folder)
    scenario = folder / "scenario.toml"
    named = {"relative": "liblaw.so", "absolute": moved, "module": law}[how]
    scenario.write_text(re.sub("(?m)^law = .*", f'law = "{named}"', scenario.read_text()))
    mark.unlink()
    monkeypatch.chdir(folder)
    run = hil.open_run(".")
    run.export("run.csv"), run.report()
    replay = hil.replay(".")
    assert (replay.matches, replay.law_rerun, mark.exists()) == (True, False, False)
    replay = hil.replay(".", law=named)
    assert (replay.matches, replay.law_rerun, mark.exists()) == (True, True, True)


def test_gains_in_a_file_that_names_no_law_are_dnns(laws):
    Path("s.toml").write_text("controller.k_altitude = 0.1")
    flown = [hil.run(file, mode="inprocess", duration_s=1, law="backstepping") for file in ("s.toml", None)]
    assert flown[0].summary == flown[1].summary
    with pytest.raises(hil.InputError, match="could be settings of dnn or of own:Law"):
        hil.run("s.toml", mode="inprocess", law="own:Law")
