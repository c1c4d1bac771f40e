import base64
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hil
from hil.reports import digest, panels, signals
from hil.reports.case_tables import draw_title
from hil.reports.folders import report
from hil.reports.sketch import Curve, Sketcher, block_size, sketch
from plant_server.record.ring import Flag
from plant_server.record.rows import Columns

HOSTILE = "<img src=x onerror=alert(1)><!--<script>"


class Page(HTMLParser):
    """What a browser would find: tags, text, and the charts by heading."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.charts, self.heading = [], "", {}, None
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data + "\n"
            if [tag for tag, _ in self.tags[-2:]] == ["h2", "a"] and data.strip():
                self.heading = data
        elif self.tags[-1][1].get("type") == "application/json" and data.strip():
            self.charts[self.heading] = json.loads(data)

    def curves(self, heading, title=None):
        return [
            Curve(*(np.frombuffer(base64.b64decode(series[axis])) for axis in "xy"))
            for panel in self.charts[heading]["panels"]
            for series in panel["series"]
            if title in (None, panel["title"])
        ]

    def lanes(self):
        heading = "Faults, misses and events"
        names = [name for _, name in self.charts[heading]["panels"][0]["y_axis"]["ticks"]]
        return {n: sorted({*x[~np.isnan(x)]}) for n, (x, _) in zip(names, self.curves(heading), strict=True)}


def fly(out, duration_s=0.5, **options):
    return hil.run(mode="inprocess", duration_s=duration_s, out=out, **options)


def page_of(*folders):
    return Page(report([Path(folder) for folder in folders], None))


def covered(drawn, x):
    """The least and the greatest value that a sketch shows at each x, or NaN."""
    low = high = np.interp(x, *drawn.line) if len(drawn.line.x) else np.full(len(x), np.nan)
    for outline in np.split(np.column_stack(drawn.band), np.flatnonzero(np.isnan(drawn.band.y)) + 1)[:-1]:
        top, bottom = np.split(outline[:-1], 2)
        block = (np.searchsorted(top[::2, 0], x, "right") - 1).clip(0)
        inside = (x >= top[0, 0]) & (x <= top[-1, 0])
        low, high = np.where(inside, bottom[::-2, 1][block], low), np.where(inside, top[::2, 1][block], high)
    return low, high


@given(st.integers(0, 2**32), st.integers(1, 5000), st.integers(32, 1000))
def test_a_sketch_shows_each_sample_or_a_band_that_holds_it(seed, rows, points):
    chance, x = np.random.default_rng(seed), np.arange(rows, dtype=float)
    y = np.sin(x / chance.uniform(1, 300)) * np.exp(-x / 500) + chance.normal(size=rows) * (
        x > chance.uniform(0, 2 * rows)
    )
    size, sketcher = block_size(rows, points), Sketcher(rows, points)
    for first in range(0, rows, 7 * size):
        sketcher.see(Curve(x[first : first + 7 * size], y[first : first + 7 * size]))
    drawn = sketcher.finish()
    low, high = covered(drawn, x)
    slack = np.concatenate(
        [[0.0101 * np.ptp(block)] * len(block) for block in np.split(y, range(size, rows, size))]
    )
    assert ((y >= low - slack) & (y <= high + slack)).all()
    assert (low.min(), high.max()) == (y.min(), y.max())
    assert len(drawn.line.x) + len(drawn.band.x) <= 1.3 * points


@given(st.lists(st.floats(), max_size=300), st.integers(32, 400))
def test_a_sketch_keeps_only_true_samples_and_bridges_no_gap(values, points):
    y = np.array(values)
    x, kept = sketch(Curve(np.arange(len(y), dtype=float), y), points).line
    rows = x[np.isfinite(kept)].astype(int)
    np.testing.assert_array_equal(kept[np.isfinite(kept)], y[rows].clip(-1e300, 1e300))
    for at in np.flatnonzero(np.isfinite(kept[:-1]) & np.isfinite(kept[1:])):
        assert np.isfinite(y[int(x[at]) : int(x[at + 1])]).all()


def test_one_tick_spikes_and_misses_survive_across_batches():
    rows = fly(None, 40).rows.copy()
    spikes = [7, digest.BATCH - 1, 2 * digest.BATCH, len(rows) - 2]
    rows["eta2"][spikes] = [50, -60, 70, -80]
    rows["phi"][digest.BATCH :] += 1
    rows["flags"][[100, 101, 30_000]] |= Flag.MISSED.value
    rows["round_trip_us"][:-1] = 50
    rows["round_trip_us"][20_000] = 9000
    found = digest.for_page(digest.Source("run", "dnn", Columns(rows, 1000)))
    x, y = found.curves[signals.STATES[7]].line
    assert len(x) < digest.MOST_POINTS
    assert (x[abs(y) > 10] * 1000).round().tolist() == spikes
    assert np.nanmax(found.curves[signals.ACTUATOR_RATES[0]].line.y) == pytest.approx(1000, rel=0.01)
    assert found.untimely["missed"].tolist() == [[0.1, 0.101, 2], [30, 30, 1]]
    counts = found.latencies[signals.TIMINGS[0]]
    assert counts[counts > 0].tolist() == [len(rows) - 2, 1]


def test_no_line_crosses_dropped_rows_and_a_lone_sample_is_a_dot():
    rows = fly(None, 3).rows.copy()
    rows["eta1"], rows["eta1"][2500] = np.nan, 100
    found = digest.for_page(digest.Source("run", "dnn", Columns(np.delete(rows, np.s_[300:2000]), 1000)))
    x, y = found.curves[signals.STATES[7]].line
    assert np.diff(x)[np.isfinite(np.diff(y))].max() < 0.0011
    (panel,) = panels.over_time([found], signals.STATES[5:6])
    assert [(list(one.x), list(one.y)) for one in panel.series if one.marker] == [([2.5], [100])]


def test_a_page_shows_the_summarys_peak_the_limits_and_the_faults():
    faults = [
        {"kind": "link_drop", "start_s": 1, "duration_s": 0.05},
        {"kind": "standard_noise", "start_s": 2},
    ]
    run = fly("run", 5, overrides={"faults": faults})
    with Path("run/events.jsonl").open("a") as events:
        events.write('{"event": "freeze", "tick": 3000, "text": "time is frozen"}\n')
    page = page_of("run")
    (error,) = page.curves("Tracking", "altitude error, ft")
    assert abs(error.y).max() == run.summary["tracking"]["altitude_peak_ft"]
    assert page.lanes() == {"link_drop": [1, 1.05], "standard_noise": [2, 5], "freeze": [3]}
    chart = page.charts["Actuators and their limits"]
    assert {round(y, 6) for panel in chart["panels"] for y in panel["levels"]} == {
        0.05,
        1.5,
        -20,
        20,
        -100,
        100,
    }
    assert [(mark["start_s"], mark["end_s"]) for mark in chart["marks"]] == [(1, 1.05), (2, 2), (3, 3)]
    assert not [
        a for _, a in page.tags if "src" in a or not a.get("href", "data:").startswith(("data:", "#"))
    ]


def test_hil_run_names_a_command_that_draws_its_latencies(command):
    printed = command("hil", "run", "--mode", "lockstep", "--duration", 0.2, "--out", "my run").stdout
    assert "hil report 'my run'" in printed
    assert command("hil", "report", "my run").returncode == 0
    stems = Page("my run/report.html").curves("Latency histograms", "ticks by controller step")[0]
    assert stems.y[1::3].sum() == np.isfinite(hil.open_run("my run")["execution_us"]).sum() > 0


def test_overlaid_runs_of_one_name_stay_apart_and_a_baseline_has_no_estimates():
    fly("a/run"), fly("b/run", law="lqr", rate_hz=200, overrides={"record.every": 10})
    page = page_of("a/run", "b/run")
    assert [len(curve.x) for curve in page.curves("Tracking", "speed error, ft/s")] == [500, 10]
    assert len(page.curves("Inverted weights", "beta of phi")) == 1
    assert re.search(r"b/run \(lqr\): The record is thinned.*no estimates", page.text)
    assert Path("a/run/comparison.html").exists()


@pytest.mark.parametrize(
    ("rows", "note"), [(0, "No tick"), (1.5, "ends at 0.001 s"), (100.5, "ends at 0.1 s")]
)
def test_a_killed_run_is_drawn_as_far_as_it_goes(rows, note):
    run = fly("run")
    summary = {key: run.summary[key] for key in ("version", "mode", "rate_hz")}
    summary |= {"verdict": "fail", "reasons": ["killed"], "complete": False}
    Path("run/summary.json").write_text(json.dumps(summary))
    with Path("run/ticks.bin").open("r+b") as ticks:
        ticks.truncate(int(rows * run.rows.itemsize))
    page = page_of("run")
    assert note in page.text and "FAIL" in page.text and bool(page.charts) == bool(rows)


def test_a_run_without_a_folder_needs_a_file_name():
    run = fly(None, 2, law="dnn-paper")
    with pytest.raises(hil.InputError, match="no folder"):
        run.report()
    assert "left the envelope" in Page(run.report("lost.html")).text


def test_a_run_without_a_folder_shows_its_faults():
    run = hil.run(
        mode="inprocess", duration_s=1, overrides={"faults": [{"kind": "fuel_burn", "per_s": 0.01}]}
    )
    assert "fuel_burn" in Page(run.report("burn.html")).text


def test_users_text_stays_text():
    fly(HOSTILE)
    summary = Path(HOSTILE, "summary.json")
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"law": HOSTILE, "reasons": [HOSTILE]}))
    event = {"event": "freeze", "tick": 5, "text": f"</script>{HOSTILE}\udcff"}
    Path(HOSTILE, "events.jsonl").write_text(json.dumps(event) + "\n")
    page = page_of(HOSTILE)
    assert "img" not in dict(page.tags) and f"law {HOSTILE}" in page.text
    assert (
        HOSTILE in json.dumps(page.charts)
        and "<!--" not in Path(HOSTILE, "report.html").read_text().split("<script>")[0]
    )


def test_a_campaigns_page_has_every_flight_whether_finished_or_not():
    limit = {"limits.altitude_peak_ft": 1e-9}
    campaign = hil.run_campaign(runs=3, duration_s=0.2, out="many", workers=1, overrides=limit)
    page = page_of("many")
    assert page.curves("Every flight")[0].y.tolist() == campaign["altitude_peak_ft"].tolist()
    assert "Failed flights: 3\n" in page.text
    fly("run")
    with pytest.raises(hil.InputError, match="many is a campaign and run is a run"):
        page_of("run", "many")
    Path("many/outcomes.jsonl").write_text("")
    assert re.search("FAIL.*0 of 0.*incomplete", page_of("many").text, re.DOTALL)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["run", "nowhere"], "nowhere: not a run folder"), (["run", "--out", "run/ticks.bin"], "end in .html")],
)
def test_bad_input_changes_nothing(command, arguments, cause):
    fly("run")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    done = command("hil", "report", *arguments)
    assert done.returncode == 2 and cause in done.stderr
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def test_a_summary_without_its_keys_is_named():
    fly("run")
    Path("run/summary.json").write_text('{"version": 1}')
    with pytest.raises(hil.InputError, match=r"summary\.json: damaged.*verdict"):
        page_of("run")


@pytest.mark.parametrize(
    ("draw", "title"),
    [
        ("factor.moment.alpha[0]", "moment: constant term"),
        ("factor.thrust_per_phi.alpha[3]", "thrust per phi: alpha cubed term"),
        ("factor.drag.elevator[1]", "drag: elevator squared term"),
        ("factor.mode1.eta[2]", "mode 1: mode 3 term"),
        ("factor.lift.table.alpha_rad", "lift: slope by angle of attack"),
        ("factor.lift.centre", "lift: level"),
        ("factor.mode2_frequency", "mode 2 frequency"),
        ("faults[0].start_s", "start of fault 1"),
    ],
)
def test_a_draw_is_named_in_words(draw, title):
    assert draw_title(draw) == title
