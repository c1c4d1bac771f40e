"""The `plant-server` command."""

import argparse
import os
import select
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from fcs import __version__, scratch
from fcs.errors import FAILED, PASSED, exit_on_bad_input
from fcs.link import sockets
from fcs.realtime import lifetime
from fcs.realtime.clock import Clock
from fcs.realtime.scheduling import Scheduler
from plant_server.flight.conduct import Conductor
from plant_server.flight.requests import AnyRequest, Controls
from plant_server.record import past, run_folder, stored
from plant_server.record.events import Notice, Progress
from plant_server.scenario import checks, overrides, usage
from plant_server.scenario.plan import load_plan
from plant_server.server.server import Server
from plant_server.verdict import wording

NOT_THE_PLANTS = {
    "controller": "the controller has its own settings; see fcs --config",
    "realtime.controller_cpu": "the controller has its own settings; see fcs --config",
    "link.endpoint": "the plant listens at --bind",
}


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("plant-server", description="Emulate the vehicle for one controller.")
    add = parser.add_argument
    add("scenario", nargs="?", type=Path, metavar="SCENARIO", help="default: the paper's manoeuvre")
    add("--bind", required=True, metavar="ENDPOINT", help="tcp://HOST:PORT or ipc://PATH")
    add("--mode", choices=["realtime", "lockstep"], default="realtime")
    add("--duration", type=float, metavar="S", help="seconds of flight")
    add("--rate", type=float, metavar="HZ", help="ticks per second")
    add("--out", type=Path, metavar="DIR", help="a new or empty folder (default: under ./runs)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of the scenario")
    add("--keys", metavar="DIR", help="CURVE keys from `hil keys`; needed beyond loopback")
    add("--supervised", action="store_true", help="report in JSON lines, and stop when standard input closes")
    # For `hil`, which has already made the scenario of a branch, and sends requests on standard input:
    add("--live", choices=["running", "paused"], help=argparse.SUPPRESS)
    add("--parent", type=Path, help=argparse.SUPPRESS)
    add("--at", type=float, default=0.0, help=argparse.SUPPRESS)
    add("--version", action="version", version=__version__)
    return parser


def main() -> None:
    arguments = parser().parse_args()
    controls = Controls(SimpleQueue(), arguments.live == "paused")
    if arguments.supervised:
        lifetime.end_with_standard_input(lambda line: controls.requests.put(stored.parse(line, AnyRequest)))
    with exit_on_bad_input("plant-server"):
        try:
            sys.exit(serve(arguments, controls if arguments.live else None))
        finally:
            if arguments.supervised:
                scratch.sweep()  # the supervisor may have been killed before it could clean up


def serve(arguments: argparse.Namespace, controls: Controls | None) -> int:
    options = {"duration_s": arguments.duration, "rate_hz": arguments.rate}
    changes = overrides.parse(arguments.set) | overrides.given(options)
    earlier = past.read(arguments.parent, arguments.at, arguments.mode) if arguments.parent else None
    plan = replace(load_plan(arguments.scenario, changes), live=bool(controls), past=earlier)
    unused = {**usage.BY_MODE[arguments.mode], **NOT_THE_PLANTS}
    usage.refuse(
        changes, unused | ({"link.keys": "--keys is given"} if arguments.keys else {}), plan.scenario
    )
    checks.check_mode(plan.scenario, arguments.mode, plan.source)
    run_folder.check_folder(plan, arguments.out)
    keys = arguments.keys or plan.scenario.link.keys
    with ExitStack() as stack:
        datagrams = plan.scenario.link.frames == "datagram"
        link = stack.enter_context(
            sockets.listen(arguments.bind, Path(keys) if keys else None, datagrams=datagrams)
        )
        scheduler = stack.enter_context(closing(Scheduler(plan.scenario.realtime, "plant", link.threads)))
        server = Server(plan, arguments.mode, link, Clock(), scheduler)
        conductor = Conductor(stack, server, tell_supervisor if arguments.supervised else tell_user, controls)
        folder, summary = conductor.into_folder(arguments.out, endpoint=link.endpoint)
    if not arguments.supervised:
        print(
            wording.aligned(wording.describe(summary) | {"run folder": str(folder)}),
            *wording.requirements(summary),
            sep="\n",
        )
        print(wording.verdict(summary))
    return PASSED if summary.passed else FAILED


def tell_supervisor(notice: Notice) -> None:
    if isinstance(notice, Progress) and not select.select([], [sys.stdout], [], 0)[1]:
        return  # the supervisor or its terminal is suspended; waiting would block the record, then the ticks
    with suppress(BrokenPipeError):  # the supervisor has died, but the record must be finished
        os.write(sys.stdout.fileno(), stored.line(notice))


def tell_user(notice: Notice) -> None:
    if text := wording.notice_text(notice):
        with suppress(OSError):
            print(f"plant-server: {text}", file=sys.stderr)
