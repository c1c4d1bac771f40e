"""The console, in Chromium."""

import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

import hil
from tests.support.live import changes, console_address
from tests.support.peers import LENIENT, PATIENCE_S, settings

pytestmark = pytest.mark.slow
expect.set_options(timeout=PATIENCE_S * 1000)

MARKUP = "<img src=x onerror=alert(1)>"
SCENARIO = f"""
duration_s = 20
[[requirements]]
name = "{MARKUP}"
signal = "alpha_deg"
max = 5
[[requirements]]
name = "stays low"
signal = "altitude_ft"
max = 85000.5
start_s = 1
"""


@pytest.fixture
def flying(start, open_page):
    def fly(*options, width=1280):
        Path("flight.toml").write_text(SCENARIO)
        process = start("hil", "run", "flight.toml", "--console", "--out=run", *options)
        page = open_page(console_address(process), width)
        expect(page.locator("#flight")).to_contain_text("dnn")
        return process, page

    return fly


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def step(page, ticks, to):
    page.locator("#step input").fill(str(ticks))
    press(page, "Step")
    expect(page.locator("#time")).to_have_text(to)


def curve(page, index):
    return page.evaluate(f"document.querySelectorAll('figure > div')[{index}].data[0]")


def test_every_control_acts_and_the_page_leads_to_the_report(flying):
    process, page = flying("--mode=lockstep", "--paused", *settings(LENIENT))
    step(page, 500, "0.500 s")
    page.get_by_label("altitude_ft", exact=True).fill("85500")
    press(page, "Command")
    expect(page.locator("#message")).to_have_text("Commanded at 0.5 s, tick 500.")
    page.locator("#inject [name=signal]").select_option("alpha_rad")
    page.locator("#inject [name=bias]").fill("0.002")
    press(page, "Inject")
    step(page, 250, "0.750 s")
    press(page, "End fault 0")
    expect(page.locator("#faults li")).to_have_count(0)
    page.get_by_label("k_altitude").fill("0.4")
    press(page, "Tune")
    expect(page.locator("#events")).to_contain_text("tune at 0.75 s: k_altitude=0.4")
    press(page, "Resume")
    expect(page.locator("#word")).to_have_text("FAIL")
    expect(page.locator("#pause")).to_be_disabled()
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_role("heading", name="Changes made in flight")).to_be_visible()
    expect(page.locator(".main-svg").first).to_be_visible()
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 1
    bias = {"kind": "sensor_bias", "signal": "alpha_rad", "bias": 0.002, "start_s": 0.5, "duration_s": 0.25}
    scheduled = {
        "commands[1]": {"at_s": 0.5, "altitude_ft": 85500},
        "faults": [bias],
        "retunes": [{"at_s": 0.75, "settings": {"k_altitude": 0.4}}],
    }
    expected = hil.run("flight.toml", mode="inprocess", overrides=scheduled).summary["trajectory_sha256"]
    assert hil.open_run("run").summary["trajectory_sha256"] == expected


def test_a_real_time_flight_is_paused_and_stopped_by_keyboard_at_800_px(flying):
    process, page = flying("--duration=200", "--set=realtime.wait=economy", *settings(LENIENT), width=800)
    expect(page.locator("#round-trip")).to_contain_text("us")
    expect(page.locator("#link")).to_contain_text("connected")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_contain_text("paused")
    reached = {
        page.evaluate("document.activeElement.outerHTML") for _ in range(60) if not page.keyboard.press("Tab")
    }
    controls = page.locator("button, input, select").evaluate_all("all => all.map(one => one.outerHTML)")
    assert set(controls) <= reached
    assert page.evaluate("document.documentElement.scrollWidth") <= 800
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("#stop").press("Enter")
    expect(page.locator("#reasons")).to_contain_text("interrupted at")
    assert process.poll() is None and hil.replay("run").matches


def test_a_bad_value_is_named_and_users_text_stays_text(flying):
    _, page = flying("--mode=inprocess", "--paused")
    expect(page.locator("#requirements")).to_contain_text("stays low: not begun")
    page.get_by_label("k_alpha").fill("-1")
    press(page, "Tune")
    expect(page.locator("#message")).to_contain_text("k_alpha: Expected `float` >= 0")
    page.locator("#kind").select_option("coefficient_step")
    page.get_by_label("coefficient", exact=True).fill(MARKUP)
    press(page, "Inject")
    expect(page.locator("#message")).to_contain_text(MARKUP)
    step(page, 5000, "5.000 s")
    expect(page.locator("#requirements")).to_contain_text(f"{MARKUP}: met so far")
    expect(page.locator("#requirements .failing")).to_contain_text("stays low")
    expect(page.locator("#word")).to_have_text("Failing so far")
    assert not page.locator("img").count() and not changes(hil.open_run("run"))


def test_charts_show_the_record_and_survive_a_reload_a_second_tab_and_a_closed_one(flying, open_page):
    _, page = flying("--mode=inprocess", "--paused")
    address = page.url.partition("#")[0]
    page.locator("#add select").first.select_option("eta2_rate")
    press(page, "Add chart")
    press(page, "Remove the chart of phi")
    page.locator("#window").select_option("10")
    step(page, 3000, "3.000 s")
    page.get_by_label("velocity_ft_s", exact=True).fill("8000")
    press(page, "Command")
    step(page, 12000, "15.000 s")
    last = "document.querySelectorAll('figure > div')[5]?.data?.[0].x.at(-1) > 14.95"
    for _ in range(2):
        expect(page.locator("figure b").last).to_have_text("mode 2 rate, 1/s")
        while not page.evaluate(last):
            page.wait_for_timeout(50)
        drawn, flown = curve(page, 5), hil.open_run("run")["eta2_rate"]
        shown = flown[round(drawn["x"][0] * 1000) :]
        assert drawn["x"][0] == pytest.approx(5, abs=0.06)
        assert (min(drawn["y"]), max(drawn["y"])) == (shown.min(), shown.max())
        page.reload()
    second = open_page(address)
    page.close()
    expect(second.locator("#events")).to_contain_text("command at 3 s: velocity_ft_s=8000")
    step(second, 1, "15.001 s")
