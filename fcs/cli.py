"""The `fcs` command. It uses argparse because the flight computer carries no terminal libraries."""

import argparse
import math
import sys
from contextlib import closing
from pathlib import Path

import msgspec

from fcs import __version__
from fcs.config import Config
from fcs.errors import PASSED, InputError, exit_on_bad_input
from fcs.laws import catalogue
from fcs.laws.interface import REHEARSAL
from fcs.laws.spec import cause_of
from fcs.link import keys, sockets
from fcs.loop.client import Client
from fcs.realtime import lifetime
from fcs.realtime.clock import Clock
from fcs.realtime.scheduling import Scheduler
from fcs.tables import anchor_law, convert, read_toml

TIMEOUT_S = 60


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fcs", description="Fly a control law against a plant server.")
    add = parser.add_argument
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--connect", metavar="ENDPOINT", help="tcp://HOST:PORT or ipc://PATH")
    job.add_argument("--probe", action="store_true", help="print this machine's real-time support as JSON")
    add("--law", metavar="NAME", help=catalogue.KINDS)
    add("--config", type=Path, metavar="FILE", help="settings, as `hil config` writes them")
    add("--keys", type=Path, metavar="DIR", help="CURVE keys from `hil keys`; needed beyond loopback")
    add("--key-name", metavar="NAME", help=f"this controller's key in DIR (default: {keys.CONTROLLER})")
    waiting = parser.add_mutually_exclusive_group().add_argument
    waiting(
        "--timeout",
        type=float,
        metavar="S",
        help=f"seconds to wait for a plant, or inf (default: {TIMEOUT_S})",
    )
    waiting("--stay", action="store_true", help="serve one flight after another, and never give up")
    add("--strict", action="store_true", help="refuse to fly unless the real-time settings are granted")
    add("--check", action="store_true", help="load the settings, keys and law, then exit without flying")
    add("--supervised", action="store_true", help="stop when standard input closes, and report only faults")
    add("--version", action="version", version=__version__)
    return parser


def main() -> None:
    arguments = parser().parse_args()
    if arguments.probe:
        defaults = vars(parser().parse_args(["--probe"]))
        if others := [name for name, value in vars(arguments).items() if value != defaults[name]]:
            parser().error(f"--probe takes no other option, and would ignore --{others[0].replace('_', '-')}")
        from fcs.realtime import probe

        print(msgspec.json.encode(probe.gather()).decode())
        return
    if arguments.supervised:
        lifetime.end_with_standard_input()
    with exit_on_bad_input("fcs"):
        sys.exit(fly(arguments))


def fly(arguments: argparse.Namespace) -> int:
    timeout_s = TIMEOUT_S if arguments.timeout is None else arguments.timeout
    if not timeout_s > 0:
        raise InputError(f"--timeout: expected seconds above zero, got {timeout_s}")
    if arguments.key_name and not arguments.keys:
        raise InputError("--key-name: it would be ignored, because --keys is not given")
    source = arguments.config or "command line"
    config = convert(read_toml(arguments.config) if arguments.config else {}, Config, source)
    if arguments.config:
        anchor_law(config.controller, arguments.config.parent)
    controller = catalogue.configure(catalogue.with_law(config.controller, arguments.law, source), source)
    realtime = msgspec.structs.replace(config.realtime, strict=config.realtime.strict or arguments.strict)
    is_users = not controller.spec.built_in

    def say(text: str) -> None:
        if not arguments.supervised:
            print(f"fcs: {text}", file=sys.stderr)

    with (
        sockets.connect(arguments.connect, arguments.keys, arguments.key_name or keys.CONTROLLER) as link,
        closing(Scheduler(realtime, "controller", link.threads, may_hog=is_users)) as scheduler,
    ):
        if arguments.check:
            return check(controller)
        client = Client(controller, link, Clock(), scheduler, say)
        wait_s = math.inf if arguments.stay else timeout_s
        with lifetime.on_stop_signal(client.loop.stop):
            say(f"{controller.law} is ready, seeking a plant at {link.endpoint}")
            lifetime.run_loop(lambda: client.run(wait_s, stay=arguments.stay), lambda: client.loop.stopped)
    if client.fault:
        print(f"fcs: {client.fault}", file=sys.stderr)
    return client.status


def check(controller: catalogue.Controller) -> int:
    law = controller.build(REHEARSAL)
    law.close()
    if law.error:
        raise InputError(f"{controller.law} cannot start: {cause_of(law.error)}")
    return PASSED
