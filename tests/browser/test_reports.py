"""The pages, in a real browser. `make test-browser` runs these."""

import json
import math
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import msgspec
import numpy as np
import pytest
from playwright.sync_api import expect

import hil
from hil.bench import report as bench_report
from hil.bench.results import Results
from hil.reports.folders import report
from plant_server.record.ring import Flag

pytestmark = pytest.mark.slow

NOISE = {"kind": "standard_noise", "start_s": 2}


def fly(out, duration_s=10, faults=(), **options):
    return hil.run(
        mode="inprocess", duration_s=duration_s, out=out, overrides={"faults": list(faults)}, **options
    )


def drawn(page):
    page.wait_for_function("!document.querySelector('figure[aria-busy=true]')")
    return page


@pytest.fixture
def show(open_page):
    def opened(*paths, width=1280):
        path = Path(paths[0]) if str(paths[0]).endswith(".html") else report(list(map(Path, paths)), None)
        return drawn(open_page(path.resolve().as_uri(), width))

    return opened


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    subprocess.run([sys.executable, "-m", "hil", "paper", "--runs=5", "--out", folder], check=True)
    return folder / "report.html"


def panel(page, title):
    return page.locator("figure", has=page.get_by_text(title, exact=True)).first


def ask(figure, script):
    """`script` is given Plotly's element as `plot`."""
    return figure.locator("> div").evaluate(f"(plot) => {script}")


def traces(figure):
    return ask(figure, "plot.data.map((one) => ({ ...one, x: [...one.x], y: [...one.y] }))")


def zoom(page, from_s, to_s):
    page.fill("[name=from]", str(from_s))
    page.fill("[name=to]", str(to_s))
    page.press("[name=to]", "Enter")
    drawn(page)


def place(figure, x, y):
    """Where a point of the data is on the screen."""
    figure.scroll_into_view_if_needed()
    box = figure.locator(".nsewdrag").bounding_box()
    across, down = ask(figure, f"[plot._fullLayout.xaxis.d2p({x}), plot._fullLayout.yaxis.d2p({y})]")
    return box["x"] + across, box["y"] + down


def test_a_zoom_shows_the_oscillation_that_was_flown(show):
    run = fly("run", 300)
    page = show("run")
    zoom(page, 0, 5)
    for trace, name in zip(
        traces(panel(page, "mode 2 rate, 1/s")), ("estimated_eta2_rate", "eta2_rate"), strict=True
    ):
        true = run[name][:5000]
        shown = np.interp(run["time_s"][:5000], trace["x"], np.array(trace["y"], float))
        assert np.abs(shown - true).max() < 0.011 * np.ptp(true)
        assert np.abs(np.fft.rfft(shown)).argmax() / 5 == pytest.approx(8.5, abs=0.2)


def test_what_has_no_room_is_a_band_and_never_a_line(show):
    run = fly("run", 300, [NOISE])
    page = show("run")
    line, band = traces(panel(page, "phi command"))
    x = np.array(line["x"], float)
    assert band["fill"] == "toself" and not ((x > 10) & (x < 290)).any()
    assert np.nanmax(np.array(band["y"], float)) == run["phi_cmd"].max()
    expect(page.locator(".hint")).to_contain_text("band")


def test_a_drag_zooms_every_section_and_fits_y_and_a_double_click_undoes_it(show):
    run = fly("run", 60)
    page = show("run")
    expect(page.locator(".hint")).to_contain_text("Drag across a panel to zoom")
    first, other = panel(page, "altitude, ft"), panel(page, "elevator, deg")
    page.mouse.move(*place(first, 20, 85100))
    page.mouse.down()
    page.mouse.move(*place(first, 30, 85100), steps=5)
    page.mouse.up()
    expect(page.locator("[name=from]")).not_to_have_value("")
    drawn(page)
    (left, right), (low, high) = ask(other, "[plot.layout.xaxis.range, plot.layout.yaxis.range]")
    assert (left, right) == pytest.approx((20, 30), abs=0.3)
    inside = run["elevator_deg"][round(1000 * left) : round(1000 * right)]
    assert low < inside.min() and inside.max() < high and high - low < 1.3 * np.ptp(inside)
    page.wait_for_timeout(500)
    page.mouse.dblclick(*place(first, 25, run["altitude_ft"][25_000]))
    expect(page.locator("[name=from]")).to_have_value("")
    drawn(page)
    assert ask(other, "plot.layout.xaxis.range") == [0, 60]


def test_a_legend_names_the_law_and_hides_its_run_everywhere(show):
    fly("a"), fly("b", law="lqr")
    page = show("a", "b")
    page.get_by_role("button", name="a (dnn)").first.click()
    drawn(page)
    for title in ("speed error, ft/s", "mode 1", "phi"):
        assert [one["name"] for one in traces(panel(page, title))] == ["b (lqr)"]
    expect(page.get_by_role("button", name="a (dnn)").last).to_have_attribute("aria-pressed", "false")


def test_a_fault_has_a_label_and_a_marker_above_the_grid_and_a_shorter_run_shades_nothing(show):
    fly("long", 10, [NOISE]), fly("short", 5, [NOISE])
    figure = panel(show("long", "short"), "speed error, ft/s")
    expect(figure.locator(".annotation-text")).to_have_text(["▾standard_noise"])
    assert figure.locator(".layer-above .shapelayer path").count() == 1
    assert ask(figure, "plot.layout.shapes.map((one) => [one.type, one.x0])") == [["line", 2]]


def test_many_faults_are_counted_until_a_zoom_has_room_for_their_names(show):
    fly("run", faults=[NOISE | {"start_s": 0.2 * n, "duration_s": 0.1} for n in range(45)])
    labels = panel(page := show("run"), "speed error, ft/s").locator(".annotation-text")
    expect(labels).to_have_text(["45 faults and events: zoom in for their names"])
    zoom(page, 0, 0.35)
    expect(labels).to_have_text(["▾standard_noise"] * 2)


def test_a_thinned_records_samples_are_not_joined(show):
    hil.run(mode="inprocess", duration_s=200, out="run", overrides={"record.every": 100})
    zoom(page := show("run"), 0, 3)
    assert [one["mode"] for one in traces(panel(page, "mode 2 rate, 1/s"))] == ["markers"] * 2


def test_the_limits_misses_and_slips_are_in_tables(show):
    hil.run(mode="inprocess", duration_s=10, out="run", overrides={"limits.altitude_peak_ft": 0.01})
    rows = np.memmap("run/ticks.bin", hil.open_run("run").rows.dtype, "r+")
    rows["flags"][[3000, 3001]] |= Flag.MISSED.value
    rows["flags"][7000] |= Flag.SLIPPED.value
    rows.flush()
    page = show("run")
    row = page.locator("tr").filter
    expect(row(has_text="peak altitude error").locator("td.bad")).to_contain_text("broken: 0.155")
    expect(row(has_text="peak altitude error")).to_contain_text("under 0.01 ft")
    expect(row(has_text="under 5 ft/s").locator("td.good")).to_be_visible()
    expect(row(has_text="misses").locator("td")).to_have_text(["run (dnn)", "3", "3.001", "misses", "2"])
    expect(row(has_text="slips").locator("td")).to_have_text(["run (dnn)", "7", "7", "slips", "1"])


def test_a_panel_saves_as_svg_under_a_telling_name(show):
    fly("steep")
    page = show("steep")
    with page.expect_download() as saving:
        panel(page, "altitude error, ft").get_by_role("button").click()
    assert saving.value.suggested_filename == "run-steep_tracking_altitude-error-ft.svg"
    text = Path(saving.value.path()).read_text()
    assert (
        all(part in text for part in ("altitude error, ft", "steep (dnn)", "time, s")) and "speed" not in text
    )


def test_users_text_stays_text_in_a_chart(show):
    fly(name := "<b>x&amp;<img src=x>")
    page = show(name)
    figure = panel(page, "altitude, ft")
    page.mouse.move(
        *place(panel(page, "altitude error, ft"), 9, hil.open_run(name)["altitude_error_ft"][9000])
    )
    expect(page.locator(".hovertext")).to_contain_text(f"{name} (dnn)")
    assert page.locator("img").count() == 0 and figure.is_visible()


def test_the_benchmarks_hover_gives_the_percentile_and_the_whole_name_and_its_axis_has_numbers(show, command):
    command("hil", "bench", "--duration=1", "--rate=1000", "--frames=datagram", "--out=bench")
    stored = json.loads(Path("bench/bench.json").read_text())
    shares = [share for share, _ in stored["cases"][0]["curves"]["round_trip_us"]]
    stored["cases"][0]["curves"]["round_trip_us"] = [[share, 31 - 2 * math.log10(share)] for share in shares]
    results = msgspec.convert(stored | {"cases": stored["cases"][:1]}, Results)
    bench_report.write(Path("page.html"), results, None)
    page = show("page.html")
    figure, share = panel(page, "round trip, us"), min(shares, key=lambda one: abs(one - 0.02))
    page.mouse.move(*place(figure, 1 / share, 31 - 2 * np.log10(share)))
    expect(page.locator(".hovertext")).to_have_text(
        re.compile(r"p9[78][.\d]*: 34\.4 us1000 Hz ipc, datagrams")
    )
    numbers = [float(text) for text in figure.locator(".ytick text").all_text_contents()]
    assert len(numbers) >= 3 and min(numbers) >= 30 and max(numbers) < 40


def test_a_campaigns_draws_are_in_words(show):
    hil.run_campaign(runs=60, duration_s=5, out="many", workers=1)
    text = show("many").inner_text("body")
    assert re.search(r"moment: \w+ term", text) and not re.search(r"factor\.|\[\d\]", text)


def test_the_papers_claims_differ_in_look_and_lead_to_their_figures(show, paper):
    page = show(paper)
    colours = [
        page.locator(kind).first.evaluate("(td) => getComputedStyle(td).backgroundColor")
        for kind in ("td.good", "td.bad")
    ]
    assert colours[0] != colours[1] and page.locator("td a").count() == 3 * 11
    assert page.evaluate("[...document.links].filter((link) => !document.querySelector(link.hash))") == []
    page.locator("tr", has_text="inverted weights never").get_by_role("link").nth(1).click()
    expect(page.get_by_role("heading", name="Figure 11. dnn: inverted weights")).to_be_in_viewport()
    assert page.locator("nav a").count() == page.locator("h2").count()


def test_a_law_has_one_colour_in_every_figure(show, paper):
    pens = show(paper).evaluate(
        "[...document.querySelectorAll('figure > div')]"
        ".flatMap((plot) => plot.data.map((one) => [one.name, one.line.color]))"
    )
    of_laws = {(name, colour) for name, colour in pens if name.startswith(("dnn", "back"))}
    assert len(of_laws) == len(dict(of_laws)) == len(set(dict(of_laws).values())) == 5


@pytest.mark.parametrize("width", [800, 1280])
def test_no_title_overprints_another_and_nothing_is_wider_than_the_window(show, paper, width):
    fly("run", faults=[NOISE], law="dnn-kalman")
    for page in (show("run", width=width), show(paper, width=width)):
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        boxes = page.evaluate(
            "[...document.querySelectorAll('figcaption span')]"
            ".map((one) => one.getBoundingClientRect().toJSON())"
        )
        for a, b in combinations(boxes, 2):
            assert min(a["right"], b["right"]) <= max(a["left"], b["left"]) or min(
                a["bottom"], b["bottom"]
            ) <= max(a["top"], b["top"])
