import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import astuple
from pyarrow import parquet
from scipy import stats

import hil
from hil.campaign import monte_carlo
from hil.campaign.dispersion import disperse
from hil.flying.prepare import prepare
from hil.reports.folders import report
from tests.support.peers import read_until, wait_until
from tests.support.terminal import hil_command

NOISY = {"faults": [{"kind": "standard_noise"}, {"kind": "link_drop", "start_s": 0.5, "duration_s": 0.05}]}
OUTCOME = '{"case": 0, "passed": true, "reasons": "", "fuel": 0, "seed": 0, "ticks": 1}'


def fly(out, **options):
    return hil.run_campaign(**{"runs": 6, "duration_s": 2, "overrides": NOISY, "out": out} | options)


def wait_for_outcomes(folder, count):
    journal, give_up = Path(folder, "outcomes.jsonl"), time.monotonic() + 60
    while not journal.exists() or journal.read_text().count("\n") < count:
        assert time.monotonic() < give_up
        time.sleep(0.01)


def test_dispersion_is_independent_and_uniform_within_its_bounds():
    plan = prepare(None, NOISY | {"dispersion.noise": 0.5, "dispersion.fault_start_s": 3}).plan

    def numbers(vehicle):
        terms = [value for table in astuple(vehicle.coefficients) for value in table.flat() if value]
        return np.array([*terms, vehicle.fuel.inertia_slug_ft2[0]])

    cases = [disperse(plan.scenario, plan.vehicle, case) for case in range(1000)]
    factors = np.array([numbers(vehicle) / numbers(plan.vehicle) for _, vehicle, *_ in cases])
    assert np.abs(factors - 1).max(0) == pytest.approx(0.1975, abs=0.0025)
    assert factors.std(0) == pytest.approx(0.2 / np.sqrt(3), rel=0.08)
    assert np.abs(np.corrcoef(factors.T) - np.eye(factors.shape[1])).max() < 0.15
    assert {scenario.fuel for scenario, *_ in cases} == {0, 0.3, 0.5, 0.7, 1}
    assert len({scenario.seed for scenario, *_ in cases}) == 1000
    scales, starts = np.array([(s.faults[0].scale, s.faults[1].start_s) for s, *_ in cases]).T
    assert [scales.min(), scales.max(), starts.min(), starts.max()] == pytest.approx(
        [0.5, 1.5, 0.5, 3.5], abs=0.03
    )


def test_results_do_not_depend_on_the_workers_and_any_case_reruns_alone():
    one, three = fly("one", workers=1, law="lqr"), fly("three", workers=3, law="lqr")
    assert one.outcomes == three.outcomes == parquet.read_table("one/results.parquet").to_pylist()
    assert len(set(one["trajectory_sha256"])) == 6
    summary = json.loads(Path("one/summary.json").read_text())
    assert summary["tracking"]["altitude_peak_ft"]["p95"] == np.percentile(one["altitude_peak_ft"], 95)
    worst = summary["worst"]["altitude_peak_ft"][0]
    assert worst == one["altitude_peak_ft"].argmax()
    for mode in ("inprocess", "lockstep"):
        alone = hil.run(one.scenario(worst), mode=mode)
        assert alone.summary["trajectory_sha256"] == one["trajectory_sha256"][worst]
        # The baseline is designed once, on the nominal vehicle.
        assert alone.events[0]["settings"]["thrust_gain"] == hil.linearize().B[0, 0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_campaign_resumes(start, command, number):
    arguments = ["hil", "campaign", "--runs", 12, "--duration", 100]
    first = start(*arguments, "--out", "resumed", "--workers", 1)
    wait_for_outcomes("resumed", 2)
    first.send_signal(number)
    first.communicate(timeout=30)  # the pipes close only once every worker has gone too
    assert not hil.open_campaign("resumed").summary["complete"]
    with Path("resumed/outcomes.jsonl").open("a") as journal:
        journal.write('{"case": 11, "pass')
    assert command(*arguments, "--out", "resumed").returncode == 0
    assert (
        hil.open_campaign("resumed").outcomes
        == hil.run_campaign(runs=12, duration_s=100, out="whole").outcomes
    )


@pytest.mark.parametrize("line", ["{}", "7", OUTCOME, OUTCOME.replace('"case": 0', '"case": 2')])
def test_a_damaged_journal_is_refused(line):
    Path("campaign.json").write_text('{"version": 1, "runs": 2, "law": "dnn"}')
    Path("outcomes.jsonl").write_text(f"{OUTCOME}\n{line}\n")
    with pytest.raises(hil.InputError, match=r"outcomes\.jsonl: .*damaged"):
        hil.open_campaign(".")


def test_a_plain_script_needs_no_main_guard():
    Path("study.py").write_text(
        "import hil\nprint(hil.run_campaign(runs=2, duration_s=1, out='c').summary['passed'])"
    )
    done = subprocess.run([sys.executable, "study.py"], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_failures_and_vehicles_that_cannot_trim_are_counted(command):
    done = command(
        "hil",
        "campaign",
        "--runs",
        20,
        "--duration",
        1,
        "--set",
        "dispersion.coefficients=0.99",
        "--out",
        "c",
    )
    flown = hil.open_campaign("c")
    assert (done.returncode, flown.summary["runs"]) == (1, 20)
    assert flown.summary["passed"] == flown["passed"].sum() < 20
    assert any("cannot trim" in reasons for reasons in flown["reasons"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"duration_s": 1}, "another campaign"), ({"runs": 1}, "only grow"), ({"runs": 0}, "runs")],
)
def test_a_folder_is_never_mixed_with_another_campaign(change, cause):
    before = fly("kept", runs=2).outcomes
    with pytest.raises(hil.InputError, match=cause):
        fly("kept", **{"runs": 2} | change)
    assert hil.open_campaign("kept").outcomes == before


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(start):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        options = ["--runs", 16, "--duration", 100, "--out", "dask", "--scheduler", cluster.scheduler_address]
        bench = start("hil", "campaign", *options)
        wait_for_outcomes("dask", 2)
        os.kill(victim, signal.SIGKILL)
        assert len(hil.open_campaign("dask").outcomes) < 16
        assert bench.wait(80) == 0, bench.stderr.read()
    assert (
        hil.open_campaign("dask").outcomes == hil.run_campaign(runs=16, duration_s=100, out="local").outcomes
    )


@pytest.mark.parametrize(
    ("text", "overrides", "levels"),
    [
        ("", {"fuel": 1}, {1}),
        ("fuel = 0.7", {}, {0.7}),
        ("dispersion.fuel = [0, 1]", {"fuel": 0.5}, {0.5}),
        ("fuel = 0.7\ndispersion.fuel = [0, 1]", {}, {0, 1}),
        ("fuel = 0.5", {}, {0, 0.3, 0.5, 0.7, 1}),
    ],
)
def test_a_fuel_level_that_was_asked_for_is_flown(text, overrides, levels):
    Path("s.toml").write_text(text)
    plan = monte_carlo.nominal(Path("s.toml"), overrides, None).plan
    assert {disperse(plan.scenario, plan.vehicle, case).scenario.fuel for case in range(40)} == levels


def test_the_table_holds_each_draw_and_the_summary_ranks_what_drives_the_failures():
    hardware = {"mode_frequencies": 0.1, "actuator_bandwidths": 0.2, "delay_ticks": 8}
    flown = fly(
        "c", runs=60, duration_s=5, rate_hz=100, overrides={"dispersion": hardware, "fuel": 0.5}, workers=1
    )
    table, nominal, case = (
        flown.to_pandas(),
        prepare(None, {}).plan.vehicle,
        prepare(flown.scenario(7), {}).plan,
    )
    assert table.equals(parquet.read_table("c/results.parquet").to_pandas())
    assert table.attrs["units"]["altitude_peak_ft"] == "ft"
    for name, read in {
        "lift.alpha[1]": lambda vehicle: vehicle.coefficients.lift.alpha[1],
        "inertia": lambda vehicle: vehicle.fuel.inertia_slug_ft2[2],
        "mode2_frequency": lambda vehicle: vehicle.fuel.mode2_rad_s[2],
        "elevator_bandwidth": lambda vehicle: vehicle.actuators.elevator.frequency_rad_s,
    }.items():
        assert table[f"factor.{name}"][7] == pytest.approx(read(case.vehicle) / read(nominal))
    assert (set(table["delay_ticks"]), table["delay_ticks"][7]) == (
        set(range(1, 10)),
        case.scenario.delay_ticks,
    )
    (driver,) = flown.summary["drivers"]["failure"]
    expected = stats.spearmanr(table["delay_ticks"], ~table["passed"]).statistic
    assert driver == {"name": "delay_ticks", "correlation": pytest.approx(expected, abs=1e-3)}
    assert "What drives the errors and failures" in report([Path("c")], None).read_text()


def test_what_it_prints_works_when_pasted(capsys, start):
    arguments = ["campaign", "--runs=400", "--duration=20", "--set=faults=[{kind = 'standard_noise'}]"]
    first = start("hil", *arguments, "--json", "--junit=j.xml", start_new_session=True)
    (folder,) = wait_until(lambda: list(Path().glob("runs/*")))
    wait_for_outcomes(folder, 1)
    os.killpg(first.pid, signal.SIGINT)
    document, printed = first.communicate(timeout=30)
    assert (first.returncode, json.loads(document)["complete"], "Traceback" in printed) == (1, False, False)
    assert ElementTree.parse("j.xml").find(".//testcase[@name='every case flew']/failure") is not None
    resume = shlex.split(re.search("to resume +(.*)", printed)[1])
    assert resume == ["hil", *arguments, "--json", "--junit=j.xml", "--out", str(folder)]

    printed = hil_command(capsys, "campaign", "--runs=2", "--duration=0.1", "--out=-it's a folder").stdout
    commands = re.findall("(?:for figures|to fly case .) +hil (.*)", printed)
    assert [hil_command(capsys, *shlex.split(command)).returncode for command in commands] == [0, 0]
    assert "--mode inprocess" in commands[1]


def test_a_cluster_without_workers_and_a_lost_scheduler_are_named(start):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        bench = start("hil", "campaign", "--runs=2", "--out=c", "--scheduler", cluster.scheduler_address)
        read_until(bench.stderr, "has no workers")
    printed = bench.communicate(timeout=60)[1]
    assert bench.returncode == 2 and "the scheduler was lost" in printed and "Traceback" not in printed


def test_a_misspelt_scheduler_gives_one_line(command):
    done = command("hil", "campaign", "--scheduler=tpc://127.0.0.1:1")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
