"""Times the live API and the console, and sets each figure beside its target.

Needs Chromium on PATH and real-time privileges. Name sections to run only those.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import numpy_model
from compare import DATAGRAMS, ECONOMY, SCRATCH, Target, hil_run, run_sections
from playwright.sync_api import CDPSession, Page, expect, sync_playwright

import hil
from hil.reports.tables import Table
from tools import soak

WAITS = {"default": (), "datagrams": DATAGRAMS, "economy": ECONOMY}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def steps(options: argparse.Namespace) -> list[Target]:
    """Time `Flight.send` with the trim command, against stepping the same vehicle in NumPy."""

    def ours() -> float:
        with hil.start(mode="inprocess", law="external", rate_hz=20_000, duration_s=5) as flight:
            command, began = flight.session.actuators, time.perf_counter()
            while flight.send(*command):
                pass
            return flight.wait().summary["ticks"] / (time.perf_counter() - began)

    def peer() -> float:
        state, began = numpy_model.START, time.perf_counter()
        for _ in range(2000):
            state = numpy_model.plant_step(state, tuple(numpy_model.U0), 1e-3)
        return 2000 / (time.perf_counter() - began)

    rate, peers = np.median([(ours(), peer()) for _ in range(7)], axis=0)
    return [
        ("steps a second with no law", rate, ">=", 200_000),
        ("steps: ours / NumPy", rate / peers, ">=", 2),
    ]


def calls(options: argparse.Namespace) -> list[Target]:
    """Time each call while paused, with no faults and with 1,000, and then a branch at 250 s."""
    bias, rows = {"kind": "sensor_bias", "signal": "eta1", "bias": 0}, []
    for mode, faults in (("inprocess", 0), ("lockstep", 0), ("lockstep", 1000)):
        with hil.start(mode=mode, paused=True, overrides={"faults": [bias] * faults}) as flight:
            actions = [
                flight.step,
                lambda: flight.signals,
                lambda: flight.command(altitude_ft=85000),
                lambda: flight.inject(**bias),
                lambda: flight.tune(k_alpha=2 + time.time() % 0.1),
            ]
            rows.append([f"{mode}, {faults} faults", *(1e3 * median_s(action, 31) for action in actions)])
    Table("Calls, ms", ["", "step", "signals", "command", "inject", "tune"], rows).show()
    parent, rows = hil.run(mode="inprocess", out=Path(SCRATCH.name, "parent")).folder, []
    for mode, frames in (("inprocess", None), ("realtime", "datagram"), ("realtime", "zeromq")):
        link, began = {"link.frames": frames} if frames else {}, time.perf_counter()
        with hil.start(from_run=parent, at_s=250, mode=mode, overrides=link, paused=True):
            rows.append([mode, frames, time.perf_counter() - began])
    Table("Until a branch at 250 s is ready", ["", "frames", "s"], rows).show()
    return []


def median_s(action: Callable[[], object], count: int) -> float:
    return statistics.median(timeit.repeat(action, number=1, repeat=count))


@contextmanager
def watched(*options: object) -> Iterator[tuple[subprocess.Popen[str], Page, Path]]:
    """A paused flight with its page loaded, since loading is no part of what is measured."""
    command = [sys.executable, "-m", "hil", *map(str, hil_run("--console", "--paused", *options)[1:])]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with sync_playwright() as playwright, subprocess.Popen(command, **pipes) as bench:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.set_viewport_size({"width": 1280, "height": 900})
        page.goto(next(line for line in bench.stderr if "console at" in line).split()[-1])
        expect(page.locator("#tune input").first).to_be_visible()
        page.click("#resume")
        try:
            yield bench, page, Path(command[-1])
        finally:
            bench.terminate()


def clicks(options: argparse.Namespace) -> list[Target]:
    """Measure the time from the browser's stamp on a click to the tick at which the change acts."""
    targets: list[Target] = []
    for name, wait in WAITS.items():
        with watched("--set=limits.miss_and_slip_fraction=inf", *wait) as (_, page, _):
            page.evaluate(
                "addEventListener('click', (e) => { window.clicked = performance.timeOrigin + e.timeStamp })"
            )
            page.wait_for_timeout(3000)
            delays_ms = []
            for count in range(40):
                form, field = ("#tune", "k_alpha") if count % 2 else ("#command", "altitude_ft")
                page.fill(f"{form} [name={field}]", str(2 + count / 1000 if count % 2 else 86000 + count))
                page.wait_for_timeout(37 * count % 200)
                page.click(f"{form} button")
                expect(page.locator("#message")).to_contain_text("Tuned" if count % 2 else "Commanded")
                tick = int(re.search(r"tick (\d+)", page.inner_text("#message"))[1])
                first_tick_ms = min(_first_tick_ms(page.url.partition("#")[0]) for _ in range(5))
                delays_ms.append(first_tick_ms + tick - page.evaluate("clicked"))
        targets.append((f"click to change, {name}: median ms", statistics.median(delays_ms), "<=", 50))
        targets.append((f"click to change, {name}: worst of 40, ms", max(delays_ms), "<=", 50))
    return targets


def _first_tick_ms(address: str) -> float:
    """Estimate the wall time of tick 0, at 1 ms a tick. It errs late, since the answer takes time."""
    with urlopen(f"{address}do", b'{"action": "resume"}') as answer:
        tick = json.load(answer)["result"]
    return 1e3 * time.time() - tick


def disturbance(options: argparse.Namespace) -> list[Target]:
    """Compare the timing of flights with an open page and flights with no console, flown in turn."""

    def fly(wait: tuple[str, ...], console: bool) -> tuple[int, int, float]:
        if console:
            with watched("--duration", options.seconds, *wait) as (_, page, folder):
                time.sleep(options.seconds)
                expect(page.locator("#state")).to_have_text("ended")
        else:
            subprocess.run(
                list(map(str, command := hil_run("--duration", options.seconds, *wait))), capture_output=True
            )
            folder = Path(str(command[-1]))
        timing = hil.open_run(folder).summary["timing"]
        return timing["missed_deadlines"], timing["slips"], timing["round_trip_us"]["p99"]

    targets: list[Target] = []
    for name, wait in WAITS.items():
        rounds = np.array([[fly(wait, console) for console in (False, True)] for _ in range(options.rounds)])
        header = [f"{what}{how}" for how in ("", ", console") for what in ("misses", "slips", "p99 us")]
        Table(
            f"{options.seconds} s at 1 kHz, {name}", header, rounds.reshape(len(rounds), -1).tolist()
        ).show()
        for index, what in ((0, "misses"), (2, "p99 us")):
            alone, watching = rounds[:, 0, index], rounds[:, 1, index]
            targets.append((f"{what} with a console, {name}: median", np.median(watching), "<=", alone.max()))
    return targets


def memory(options: argparse.Namespace) -> list[Target]:
    sizes: dict[str, list[int]] = {"hil": [], "plant_server": [], "fcs": [], "page": []}
    lenient = (f"--set={text}" for text in soak.SETTINGS)
    with watched("--duration", options.soak + 60, *ECONOMY, *lenient) as (bench, page, _):
        tools, until = page.context.new_cdp_session(page), time.monotonic() + options.soak
        while time.monotonic() < until:
            page.wait_for_timeout(5000)
            # A page that is in the middle of drawing holds up to 3 MB more.
            found = soak.resident_kb(bench.pid) | {"page": min(_heap_kb(tools) for _ in range(5))}
            for name, samples in sizes.items():
                samples.append(found[name])
    return [(f"memory of {name} is flat", soak.is_flat(name, sizes[name], 1024), ">=", 1) for name in sizes]


def _heap_kb(tools: CDPSession) -> int:
    time.sleep(0.07)
    tools.send("HeapProfiler.collectGarbage")
    return int(tools.send("Runtime.getHeapUsage")["usedSize"] // 1024)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=10, help="duration of each flight that is compared")
    parser.add_argument("--soak", type=float, default=600, help="seconds over which memory must be flat")
    return run_sections(parser, steps, calls, clicks, disturbance, memory)


if __name__ == "__main__":
    with SCRATCH:
        sys.exit(main())
