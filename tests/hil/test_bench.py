import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from fcs.realtime.probe import Facts
from hil.bench import cases, doctor, results
from hil.reports import page
from hil.reports.tables import Table


def test_bench_measures_stores_reports_and_compares(command):
    options = [
        "--duration",
        0.2,
        "--rate",
        500,
        "--set",
        "link.hold_s=5",
        "--set",
        "delay_ticks=2",
        "--frames=zeromq",
    ]
    first = command(
        "hil", "bench", *options, "--transport", "tcp", "--transport", "curve", "--json", "--out", "a"
    )
    assert first.returncode == 0, first.stderr
    printed = json.loads(first.stdout)
    assert printed == json.loads(Path("a/bench.json").read_text())
    assert [(one["case"]["transport"], one["ticks"]) for one in printed["cases"]] == [
        ("tcp", 100),
        ("curve", 100),
    ]
    for one in printed["cases"]:
        for name, figures in one["figures"].items():
            assert 0 <= figures["p50"] <= figures["p99"] <= figures["p999"] <= figures["max"]
            assert one["curves"][name][-1][1] == pytest.approx(figures["max"], abs=0.01)
        assert one["realtime"]["controller"]["cpu_percent"] > 0
    assert "500 Hz curve, delay_ticks 2" in Path("a/report.html").read_text()

    second = command("hil", "bench", *options, "--transport", "tcp", "--transport", "ipc", "--compare", "a")
    assert f"{printed['cases'][0]['figures']['round_trip_us']['p50']:.1f} > " in second.stdout
    assert "not in the saved result" in second.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--rate", 1], "rate_hz"),
        (["--compare", "other.json"], "other.json: not a result"),
        (["--out", "."], "exists"),
        (["--out", "other.json/a"], "other.json: is not a folder"),
        (["--set", "rate_hz=200"], "use --rate"),
    ],
)
def test_bad_input_is_refused_before_any_flight(command, arguments, cause):
    Path("other.json").write_text("{}")
    done = command("hil", "bench", *arguments)
    assert (done.returncode, cause in done.stderr, "flying" in done.stderr) == (2, True, False)


def test_a_rate_holds_only_under_one_untimely_tick_in_a_thousand():
    good = cases.Measured(cases.Condition(rate_hz=1000), 10_000, True, 5, 4, 0, {}, None, {}, {})
    late = msgspec.structs.replace(good, case=cases.Condition(rate_hz=2000), slips=5)
    frozen = msgspec.structs.replace(good, case=cases.Condition("tcp"), freezes=1)
    assert results.collect([good, late, frozen], 10).highest_rate_hz == {"ipc": 1000, "tcp": None}


def test_a_curve_gives_the_share_of_ticks_above_each_latency():
    durations = np.random.default_rng(0).exponential(50, 20_000)
    for share, duration_us in cases.curve(np.append(durations, np.nan)):
        assert (durations > duration_us).mean() == pytest.approx(share, rel=0.01, abs=1.01e-4)


def test_text_stays_text_in_a_page():
    hostile = "<img src=x onerror=alert(1)>"
    page.write(Path("page.html"), hostile, [hostile, Table(hostile, [hostile], [[hostile]])])
    assert hostile not in Path("page.html").read_text()
    assert Path("page.html").read_text().count("&lt;img src=x") == 7


def test_both_kinds_of_frames_are_flown_and_the_faster_is_recommended(command):
    done = command("hil", "bench", "--duration=0.1", "--rate=200", "--set=link.hold_s=5", "--json")
    assert [one["case"]["frames"] for one in json.loads(done.stdout)["cases"]] == ["zeromq", "datagram"]
    held = [
        cases.Measured(cases.Condition(rate_hz=rate, frames=frames), 10_000, True, 0, 0, 0, {}, None, {}, {})
        for frames, rate in (("zeromq", 5000), ("datagram", 5000), ("datagram", 10_000))
    ]
    assert results.collect(held[:2], 1).recommended.frames == "zeromq"
    assert 'rate_hz = 10000, delay_ticks = 1 and link.frames = "datagram"' in results.advice(
        results.collect(held, 1)
    )


@pytest.mark.parametrize(
    ("changes", "check", "found", "fix"),
    [
        ({"throttled_share": 0.051}, "real-time throttling", "51 ms in each second", None),
        ({"throttled_share": 0.2}, "real-time throttling", "200 ms", "fair_server"),
        ({"throttled_share": None}, "real-time throttling", "not measured", None),
        ({"refused": ["priority"]}, "real-time priority", "refused", "rtprio 98"),
        (
            {"refused": ["priority"], "no_real_time_budget": True},
            "real-time priority",
            "refused",
            "control group",
        ),
    ],
)
def test_the_doctor_names_the_right_fix(changes, check, found, fix):
    facts = msgspec.structs.replace(
        Facts("cpu", 2, None, "6.12", "", [], 0, -1, 0.0, [], "", 10, 20), **changes
    )
    finding = {one.check: one for one in doctor.examine(facts)}[check]
    assert found in finding.found and (fix in finding.fix if fix else finding.fix is None)
