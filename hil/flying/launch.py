"""The `realtime` and `lockstep` modes: starts a plant server and a controller, and sees them out."""

import json
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from fcs.errors import BAD_INPUT, InputError
from fcs.link import keys
from fcs.link.handshake import Mode
from fcs.realtime import lifetime
from hil.flying import children
from hil.flying.children import Child
from hil.flying.prepare import Setup
from hil.results.run import Run, open_run
from plant_server.flight import record
from plant_server.flight.conduct import Observer
from plant_server.flight.sinks import Event

# Given the set-up, the plant's endpoint and a private folder, starts a controller.
Starter = Callable[[Setup, str, Path], AbstractContextManager[Child]]


def fcs_arguments(setup: Setup, endpoint: str, private: Path) -> list[str]:
    config = private / "fcs.toml"
    config.write_text(setup.config_text(), encoding="utf-8")
    folder = setup.plan.scenario.link.keys
    return ["--connect", endpoint, "--config", str(config), *(["--keys", folder] if folder else [])]


def local_controller(setup: Setup, endpoint: str, private: Path) -> AbstractContextManager[Child]:
    arguments = fcs_arguments(setup, endpoint, private)
    return children.supervised(children.python_module("fcs", *arguments, "--timeout", "inf"))


def fly(
    setup: Setup, mode: Mode, out: Path | None, observer: Observer, starter: Starter | None = local_controller
) -> tuple[Run, bool]:
    """The run, and whether a signal cut it short. Without a `starter`, the user starts the controller."""
    link = setup.plan.scenario.link
    if link.keys and starter is local_controller:
        keys.own_pair(Path(link.keys), keys.CONTROLLER)
    with ExitStack() as stack:
        signals = stack.enter_context(lifetime.on_stop_signal(lambda: None))
        private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hil-")))
        arguments = [
            record.write_plan(setup.plan, private),
            "--mode",
            mode,
            *([f"--out={out}"] if out else []),
        ]
        command = children.python_module(
            "plant_server", *arguments, "--bind", link.endpoint or f"ipc://{private}/link"
        )
        plant = stack.enter_context(children.supervised(command, subprocess.PIPE))
        controller: Child | None = None
        folder, flown, mourned = None, False, False
        for event in _events(plant, lambda: bool(signals)):
            if event:
                observer(event)
                flown = flown or event.get("tick", 0) > 0
            if event and event["event"] == "open":
                folder, endpoint = Path(event["folder"]), event["endpoint"]
                by_hand = shlex.join(["fcs", *fcs_arguments(setup, endpoint, private)])
                if starter:
                    controller = stack.enter_context(starter(setup, endpoint, private))
                else:
                    observer({"event": "waiting", "text": f"start a controller, for example: {by_hand}"})
            if controller and controller.poll() and not mourned and not _has_ended(plant):
                mourned = True
                if controller.returncode == BAD_INPUT and not flown:
                    raise InputError("the controller could not start")
                text = f"the controller ended with status {controller.returncode}; to fly on, run: {by_hand}"
                observer({"event": "controller_died", "text": text})
                if not flown:
                    children.ask_to_stop(plant)
        if plant.wait() == BAD_INPUT or folder is None:
            if signals:
                raise KeyboardInterrupt
            raise InputError("the plant server could not start")
    return open_run(folder), bool(signals)


def _has_ended(plant: Child) -> bool:
    """A controller also exits with status 1 after a failed flight, a moment before the plant does."""
    try:
        plant.wait(0.3)
    except subprocess.TimeoutExpired:
        return False
    return True


def _events(plant: Child, stopping: Callable[[], bool]) -> Iterator[Event | None]:
    """What the plant reports until it exits, and None now and then."""
    assert plant.stdout
    pending, kill_at = b"", None
    while True:
        if stopping():
            children.ask_to_stop(plant)
            kill_at = kill_at or time.monotonic() + children.EXIT_GRACE_S
            if time.monotonic() > kill_at:
                plant.kill()
        if not select.select([plant.stdout], [], [], 0.25)[0]:
            yield None
        elif chunk := plant.stdout.read(65536):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, lines)
        else:
            return
