"""The `realtime` and `lockstep` modes: starts a plant server and a controller, and supervises them."""

import select
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from fcs import scratch
from fcs.errors import BAD_INPUT, InputError
from fcs.link.handshake import Mode
from fcs.realtime import lifetime
from hil.flying import children
from hil.flying.children import Child
from hil.flying.prepare import Setup
from hil.flying.starters import Starter, command_to_type
from plant_server.flight.requests import Controls, Stop
from plant_server.record import run_folder, stored
from plant_server.record.events import (
    AnyNotice,
    ControllerDied,
    Event,
    LawFailed,
    Notice,
    Observer,
    Open,
    Progress,
    Waiting,
)
from plant_server.record.reading import Record, open_record
from plant_server.scenario.overrides import given


def fly(
    setup: Setup,
    mode: Mode,
    out: Path | None,
    observer: Observer,
    starter: Starter,
    controls: Controls | None,
) -> tuple[Record, bool]:
    """Return the record, and whether a signal interrupted the flight."""
    existing = run_folder.nearest_existing(out)
    with ExitStack() as stack:
        signals = stack.enter_context(lifetime.on_stop_signal(lambda: None))
        private = stack.enter_context(scratch.folder(for_socket=True))
        address = starter.address(setup, private)
        options = given({"mode": mode, "bind": address.endpoint, "keys": address.key_folder, "out": out})
        if controls:
            options["live"] = "paused" if controls.paused else "running"
        if past := setup.plan.past:
            options |= {"parent": past.parent, "at": past.tick / setup.plan.scenario.rate_hz}
        arguments = (f"--{name}={value}" for name, value in options.items())
        scenario = run_folder.write_plan(setup.plan.scenario, setup.plan.vehicle, private)
        command = children.python_module("plant_server", scenario, *arguments)
        plant = stack.enter_context(children.supervised(command, subprocess.PIPE))
        if controls:
            threading.Thread(target=_pass_on, args=(controls, plant), name="requests", daemon=True).start()
            stack.callback(controls.requests.put, Stop())
        controller: Child | None = None
        folder, flown, death_reported = None, False, False
        for notice in _notices(plant, lambda: bool(signals)):
            if notice:
                observer(notice)
                flown = flown or (isinstance(notice, Event | Progress) and notice.tick > 0)
            death_reported |= isinstance(notice, LawFailed)
            if isinstance(notice, Open) and notice.folder and notice.endpoint:
                folder, address = Path(notice.folder), address._replace(endpoint=notice.endpoint)
                by_hand = command_to_type(setup, address, private)
                controller = stack.enter_context(starter.start(setup, address, private))
                if not controller:
                    observer(Waiting(f"start a controller, for example: {by_hand}"))
            if folder and controller and controller.poll() and not death_reported and not _has_ended(plant):
                death_reported = True
                if controller.returncode == BAD_INPUT and not flown:
                    stack.close()  # once the plant has ended, nothing writes to the folder
                    run_folder.discard(folder, existing)
                    raise InputError("the controller could not start")
                ending = children.ending(controller.returncode)
                observer(ControllerDied(f"the controller ended with {ending}; to fly on, run: {by_hand}"))
                if not flown:
                    children.ask_to_stop(plant)
        if plant.wait() == BAD_INPUT or folder is None:
            if signals:
                raise KeyboardInterrupt
            raise InputError("the plant server could not start")
    starter.finish(folder)
    return open_record(folder), bool(signals)


def _pass_on(controls: Controls, plant: Child) -> None:
    """Forward requests to the plant until one is a request to stop, or the plant exits."""
    assert plant.stdin
    request = None
    with suppress(OSError, ValueError):
        while not isinstance(request, Stop):
            plant.stdin.write(stored.line(request := controls.requests.get()))


def _has_ended(plant: Child) -> bool:
    """Whether the plant exits within a moment.

    After a failed flight the controller exits with status 1 just before the plant. That is not a crash.
    """
    try:
        plant.wait(0.3)
    except subprocess.TimeoutExpired:
        return False
    return True


def _notices(plant: Child, stopping: Callable[[], bool]) -> Iterator[Notice | None]:
    """Yield the plant's notices until it exits, and None whenever it has been quiet for 0.25 s."""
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
            yield from (stored.parse(line, AnyNotice) for line in lines)
        else:
            return
