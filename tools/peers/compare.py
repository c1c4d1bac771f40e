"""Runs the product and its peers in turn, and sets each figure beside its target.

Needs a C compiler, libzmq3-dev, libsodium-dev and rt-tests from Debian, and real-time privileges.
Name sections to run only those. Exits with status 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import hil
from fcs.loop.pilot import Pilot
from hil.bench.cases import HOLDS_UNDER
from hil.flying.prepare import prepare
from hil.reports.tables import Table
from plant_server.flight.histogram import Histogram
from tests.support.tables import tabulated
from tools import harness

HERE = Path(__file__).parent
SCRATCH = tempfile.TemporaryDirectory()
ENDPOINTS = {"ipc": f"ipc://{SCRATCH.name}/link", "tcp": "tcp://127.0.0.1:25591"}
TUNED_ECHOES = ("pinned", "one-core", "polling")
DATAGRAMS = ("--set", "link.frames=datagram")
ECONOMY = (*DATAGRAMS, "--set", "realtime.wait=economy")
LADDER_KHZ = (40, 30, 20, 15, 10, 8, 6, 5, 4, 3, 2.5, 2, 1.5, 1, 0.7, 0.5, 0.3, 0.1)
SCREEN_S = 3

Figures = dict[str, Any]
Target = tuple[str, float, str, float]  # what, measured, ">=" or "<=", goal


def output(*command: object) -> str:
    # Idle BLAS workers would spin on the peers' cores; the product switches them off too.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment).stdout


def wall_s(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - started


def hil_run(*options: object) -> list[object]:
    return [
        Path(sys.executable).with_name("hil"),
        "run",
        *options,
        "--out",
        tempfile.mkdtemp(dir=SCRATCH.name),
    ]


def ours(transport: str, rate: float, duration: float, options: tuple[str, ...] = ()) -> Figures:
    link = [] if transport == "ipc" else ["--set", f"link.endpoint={ENDPOINTS[transport]}"]
    command = hil_run("--rate", rate, "--duration", duration, *link, *options)
    output(*command)
    summary = hil.open_run(str(command[-1])).summary
    cpu = sum((side or {}).get("cpu_percent", float("nan")) for side in summary["realtime"].values())
    whole = summary["ticks"] == round(rate * duration) and not summary["timing"]["freezes"]
    return summary["timing"] | {"ticks": summary["ticks"], "cpu": {"percent": cpu}, "whole": whole}


def plain(transport: str, rate: float, duration: float, *options: str) -> Figures:
    return json.loads(
        output(sys.executable, HERE / "plain_loop.py", ENDPOINTS[transport], rate, duration, *options)
    )


def echo(style: str, transport: str, rate: float, duration: float) -> Figures:
    name, library = ("datagram_echo", "-lsodium") if style in ("bare", "sealed") else ("echo", "-lzmq")
    program = Path(SCRATCH.name, name)
    if not program.exists():
        subprocess.run(["cc", "-O2", HERE / f"{name}.c", "-o", program, library], check=True)
    log = np.loadtxt(output(program, ENDPOINTS[transport], rate, duration, style).splitlines(), np.int64)
    lateness, round_trip = log.T
    period = 1e9 / rate
    slipped = 4 * lateness > period
    return {
        "ticks": len(log),
        "slips": int(slipped.sum()),
        "missed_deadlines": int((round_trip - lateness * slipped > period).sum()),
        "round_trip_us": Histogram(round_trip.tolist()).summary(),
        "release_lateness_us": Histogram(lateness.tolist()).summary(),
    }


def cyclictest(duration: float) -> Figures:
    core = max(os.sched_getaffinity(0))
    text = output(
        "cyclictest", "-m", "-p50", f"-a{core}", "-i1000", f"-l{round(1000 * duration)}", "-q", "-h20000"
    )
    counts = np.loadtxt(text.splitlines(), np.int64, usecols=1)
    return {
        "release_lateness_us": Histogram(
            (1000 * np.repeat(np.arange(len(counts)), counts)).tolist()
        ).summary()
    }


def latency(options: argparse.Namespace) -> list[Target]:
    contenders: dict[str, Callable[[], Figures]] = {"cyclictest": partial(cyclictest, options.seconds)}
    for link in ENDPOINTS:
        case = (link, 1000, options.seconds)
        contenders[f"plain loop, {link}"] = partial(plain, *case)
        contenders[f"plain loop, scheduled, {link}"] = partial(plain, *case, "--scheduled")
        # The machine's speed drifts, so each of ours flies next to the peers that come closest to it.
        contenders |= {
            f"C echo, {style}, {link}": partial(echo, style, *case) for style in ("default", *TUNED_ECHOES)
        }
        contenders[f"hil run, {link}"] = partial(ours, *case)
        contenders[f"datagrams, {link}"] = partial(ours, *case, DATAGRAMS)
        contenders |= {
            f"C datagrams, {style}, {link}": partial(echo, style, *case) for style in ("bare", "sealed")
        }
        contenders[f"datagrams, economy, {link}"] = partial(ours, *case, ECONOMY)
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(options.rounds)]

    def median(name: str, percentile: str, key: str = "round_trip_us") -> Any:
        values = [one[name][key][percentile] for one in rounds if key in one[name]]
        return statistics.median(values) if values else None

    shown = [("p50",), ("p99",), ("p999",), ("max",), ("p50", "from_send_us"), ("p99", "release_lateness_us")]
    shown.append(("percent", "cpu"))
    header = ["", "round trip p50", "p99", "p99.9", "max", "p50 from sending", "lateness p99", "CPU %"]
    rows = [[name, *(median(name, *figure) for figure in shown)] for name in contenders]
    Table(f"1 kHz, us: medians of {options.rounds} rounds of {options.seconds} s", header, rows).show()

    targets: list[Target] = []
    for link in ENDPOINTS:
        name, best = (
            f"hil run, {link}",
            min(median(f"C echo, {style}, {link}", "p50") for style in TUNED_ECHOES),
        )
        for percentile in ("p50", "p99"):
            ratio = median(f"plain loop, {link}", percentile) / median(name, percentile)
            targets.append((f"round trip {percentile}, {link}: plain loop / ours", ratio, ">=", 3))
        targets.append(
            (f"round trip p50, {link}: ours / best C echo", median(name, "p50") / best, "<=", 1.15)
        )
        fast, frugal = f"datagrams, {link}", f"datagrams, economy, {link}"
        for percentile in ("p50", "p99"):
            best = min(median(f"C echo, {style}, {link}", percentile) for style in TUNED_ECHOES)
            targets.append(
                (f"{fast}, {percentile}: best C echo / ours", best / median(fast, percentile), ">=", 3)
            )
        floor = median(f"C datagrams, {'bare' if link == 'ipc' else 'sealed'}, {link}", "p50")  # as ours are
        targets.append((f"{fast}, p50: ours / C datagrams", median(fast, "p50") / floor, "<=", 1.5))
        targets.append((f"{frugal}: CPU %", median(frugal, "percent", "cpu"), "<=", 20))
        targets.append(
            (f"{frugal}, p50: over the default", median(frugal, "p50") / median(name, "p50"), "<=", 1)
        )
    late = partial(median, percentile="p99", key="release_lateness_us")
    return [
        *targets,
        ("lateness p99: cyclictest / ours", late("cyclictest") / late("hil run, ipc"), ">=", 1),
        ("lateness p99: time.sleep / ours", late("plain loop, ipc") / late("hil run, ipc"), ">=", 10),
    ]


def rates(options: argparse.Namespace) -> list[Target]:
    contenders = {"hil run": ours, "datagrams": partial(ours, options=DATAGRAMS), "plain loop": plain}
    echoes = {f"C echo, {style}": partial(echo, style) for style in ("one-core", "polling")}
    contenders |= echoes
    highest, rows = dict.fromkeys(contenders, float("nan")), []

    def untimely(name: str, rate: int, duration: float) -> float:
        figures = contenders[name]("ipc", rate, duration)
        share = (figures["missed_deadlines"] + figures["slips"]) / max(figures["ticks"], 1)
        share = share if figures.get("whole", True) else 1.0
        rows.append([name, rate, duration, f"{share:.3%}"])
        return share

    for rate in (round(1000 * khz) for khz in LADDER_KHZ):
        for name in [name for name in contenders if np.isnan(highest[name])]:
            # A rate at three times the limit in a short flight is not given a long one.
            if (
                untimely(name, rate, SCREEN_S) < 3 * HOLDS_UNDER
                and untimely(name, rate, options.hold) < HOLDS_UNDER
            ):
                highest[name] = rate
        if any(highest[name] == rate for name in echoes):  # the other echo cannot be the best
            contenders = {name: fly for name, fly in contenders.items() if name not in echoes}
    Table("Rates tried, over ipc", ["", "Hz", "s", "misses and slips"], rows).show()
    Table(f"Highest rate held for {options.hold} s", ["", "Hz"], list(highest.items())).show()
    best_echo = np.fmax(highest["C echo, one-core"], highest["C echo, polling"])
    return [
        ("highest rate: ours / plain loop", highest["hil run"] / highest["plain loop"], ">=", 2),
        ("highest rate: ours / best C echo", highest["hil run"] / best_echo, ">=", 0.8),
        ("highest rate with datagrams, Hz", highest["datagrams"], ">=", 10_000),
        ("highest rate: datagrams / best C echo", highest["datagrams"] / best_echo, ">=", 2),
    ]


def flights(options: argparse.Namespace) -> list[Target]:
    def median_s(flight: Callable[[], object]) -> float:
        return statistics.median(timeit.repeat(flight, number=1, repeat=5))

    peer = partial(output, sys.executable, HERE / "python_control.py")
    with_tables = {"vehicle": tabulated(Path(SCRATCH.name, "tables"))}
    seconds = {
        "in process, hil.run()": median_s(lambda: hil.run(mode="inprocess")),
        "in process, four 3-D tables": median_s(lambda: hil.run(mode="inprocess", overrides=with_tables)),
        "in process, hil run": median_s(lambda: wall_s(*hil_run("--mode", "inprocess"))),
        "python-control, sampled": json.loads(peer("sampled", 300))["wall_s"],
        "python-control, continuous": json.loads(peer("continuous", 300))["wall_s"],
        "lockstep, hil run": wall_s(*(by_zeromq := hil_run("--mode", "lockstep"))),
        "lockstep, datagrams": wall_s(*(by_datagram := hil_run("--mode", "lockstep", *DATAGRAMS))),
        "lockstep, plain loop": plain("ipc", 1000, 300, "--lockstep")["wall_s"],
    }
    Table("The 300 s flight; the peers' start-up is not counted", ["", "s"], list(seconds.items())).show()
    api = seconds["in process, hil.run()"]
    hashes = {hil.open_run(str(one[-1])).summary["trajectory_sha256"] for one in (by_zeromq, by_datagram)}
    return [
        (
            "lockstep: ZeroMQ / datagrams",
            seconds["lockstep, hil run"] / seconds["lockstep, datagrams"],
            ">=",
            4,
        ),
        ("lockstep: different trajectories", len(hashes) - 1, "<=", 0),
        ("in process: tables / polynomials", seconds["in process, four 3-D tables"] / api, "<=", 2),
        ("in process, s", api, "<=", 0.4),
        ("in process: python-control, sampled / ours", seconds["python-control, sampled"] / api, ">=", 40),
        (
            "in process: python-control, continuous / ours",
            seconds["python-control, continuous"] / api,
            ">=",
            40,
        ),
        (
            "lockstep: plain loop / ours",
            seconds["lockstep, plain loop"] / seconds["lockstep, hil run"],
            ">=",
            2.5,
        ),
    ]


def small(options: argparse.Namespace) -> list[Target]:
    plan, controller = prepare(None, {})
    session = plan.welcome(0, "inprocess", 0, tuple(plan.trim.input))
    pilot = Pilot(controller.build(session), session)
    sample = {"valid": 2**11 - 1, "state": plan.trim.state.tolist(), "reference": [7820, 0, 0, 85000, 0, 0]}
    frame = {"session": 0, "tick": 0, "sample_tick": 0, "sample": sample}
    step_ns = 1e4 * statistics.median(
        timeit.repeat(lambda: harness.repeat(pilot, [frame] * 16, 100_000), number=1, repeat=15)
    )
    return [
        ("controller step, ns", step_ns, "<=", 250),
        ("hil --help, s", statistics.median(wall_s(hil_run()[0], "--help") for _ in range(9)), "<=", 0.3),
        (
            "hil run of one tick, s",
            statistics.median(wall_s(*hil_run("--duration", 0.001)) for _ in range(9)),
            "<=",
            1.5,
        ),
    ]


def report(targets: list[Target]) -> int:
    """Print each figure beside its target, and return the exit status."""
    rows = [
        [what, value, f"{side} {goal:g}", bool(value >= goal if side == ">=" else value <= goal)]
        for what, value, side, goal in targets
    ]
    Table("Targets", ["", "measured", "target", "met"], rows).show()
    return not all(row[-1] for row in rows)


def run_sections(
    parser: argparse.ArgumentParser, *known: Callable[[argparse.Namespace], list[Target]]
) -> int:
    """Run the sections that the command line names, or else all. Returns the exit status."""
    sections = {section.__name__: section for section in known}
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    options = parser.parse_args()
    return report([target for name in options.sections for target in sections[name](options)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=float, default=1, help="duration of each latency round")
    parser.add_argument("--hold", type=float, default=60, help="seconds for which a rate must hold")
    return run_sections(parser, small, latency, flights, rates)


if __name__ == "__main__":
    with SCRATCH:
        sys.exit(main())
