"""Builds the scenario of a branch: a flight that continues a run from a given time. See docs/live.md."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.link.handshake import EXTERNAL, Mode
from fcs.tables import convert
from hil.flying import modes, rerun
from hil.flying.laws import AnyLaw
from hil.flying.prepare import Setup, check_law
from hil.flying.starters import Starter
from plant_server.record import past, run_folder
from plant_server.record.events import Session
from plant_server.record.reading import Record, open_record
from plant_server.scenario import amending, checks, usage
from plant_server.scenario.amending import SomeFault
from plant_server.scenario.plan import Plan, compile_stimuli
from plant_server.scenario.spec import Command, Retune, Scenario
from plant_server.world.faults import Fault, Gust, tick_at

FIXED = ("fuel", "rate_hz", "delay_ticks", "seed", "start", "reference")  # a branch cannot change these


def prepare(
    folder: Path | None,
    at_s: float | None,
    scenario: Path | None,
    overrides: Mapping[str, Any],
    law: AnyLaw | None,
    mode: Mode,
    starter: Starter,
) -> Setup:
    """A flight from the start, or a branch of the run in `folder`.

    For a branch, `scenario` is an edited copy of the run's, and `law` says where the run's law lies now.
    """
    if folder is None and at_s is None:
        return modes.prepare_flight(scenario, overrides, law, mode, starter)
    if folder is None or at_s is None:
        raise InputError("a branch needs both a run and a time: --from and --at, or from_run and at_s")
    earlier, record = past.read(folder, convert(at_s, float, "at_s"), mode), open_record(folder)
    parent = record.plan()
    settings = {key: value for key, value in parent.scenario.controller.items() if key != "law"}
    kept = {f"controller.{key}": value for key, value in settings.items()} if law and not scenario else {}
    setup = modes.prepare_flight(
        scenario or folder / run_folder.SCENARIO, kept | dict(overrides), law, mode, starter
    )
    plan, tick = setup.plan, earlier.tick
    _refuse_changed_history(parent, plan, law)
    _refuse_another_law(record, setup, law)
    if tick >= plan.scenario.ticks:
        raise InputError(f"{plan.source}: duration_s: the flight ends by {at_s:g} s; give a longer one")
    named = {key.split(".")[1] for key in usage.keys(overrides) if key.startswith("controller.")}
    wanted, spec = setup.controller.settings, setup.controller.spec
    controller = catalogue.configure(settings | {"law": spec.name}, plan.source, lambda law, source: spec)
    changed = {
        key: value for key, value in wanted.items() if key in named or value != controller.settings.get(key)
    }
    spliced = replace(
        _spliced(parent.scenario, plan.scenario, tick, plan.source), controller=controller.table()
    )
    if changed:
        spliced = amending.with_retune(
            spliced, tick, convert({"settings": changed}, Retune, plan.source, "controller")
        )
    checks.check(spliced, plan.vehicle, plan.source)
    stimuli = compile_stimuli(spliced, plan.source)
    branch = Setup(dataclasses.replace(plan, scenario=spliced, stimuli=stimuli, past=earlier), controller)
    if starter.flies(controller):
        check_law(branch)
    return branch


def _refuse_changed_history(parent: Plan, plan: Plan, law: AnyLaw | None) -> None:
    same = {key: getattr(parent.scenario, key) == getattr(plan.scenario, key) for key in FIXED}
    same["vehicle"] = parent.vehicle == plan.vehicle
    flew, flies = (one.scenario.controller.get("law", catalogue.DEFAULT) for one in (parent, plan))
    same["controller.law"] = flew == flies or bool(
        law and (flew == EXTERNAL or catalogue.BUILT_IN.keys().isdisjoint((flew, flies)))
    )
    for key in (key for key in same if not same[key]):
        raise InputError(
            f"{plan.source}: {key}: a branch cannot change it, since it shaped the flight so far"
        )


def _refuse_another_law(record: Record, setup: Setup, law: AnyLaw | None) -> None:
    """Refuse a law whose code differs from the recorded law's, unless it replays the whole run.

    Comparing only at the branch would not do, since a thinned record may have no row near it.
    """
    flew = {event.code_sha256 for event in record.events if isinstance(event, Session)}
    flies = setup.controller.spec.code_sha256
    if record.folder and flies and flew != {flies}:
        difference = rerun.replay(record.folder, law=law or setup.controller.law).difference
        if difference:
            raise InputError(
                f"{setup.controller.law}: it is not the law that flew {record.folder}: "
                f"its {difference.signal} differs at tick {difference.tick}"
            )


def _spliced(flown: Scenario, wanted: Scenario, tick: int, source: str) -> Scenario:
    """Return a scenario that follows `flown` before `tick`, and `wanted` from then on."""
    spliced = wanted
    for key in ("faults", "excitation"):
        entries = _faults(getattr(flown, key), getattr(wanted, key), tick, wanted.rate_hz, f"{source}: {key}")
        spliced = replace(spliced, **{key: tuple(entries)})
    inserters: dict[str, Callable[..., Scenario]] = {
        "commands": amending.with_command,
        "retunes": amending.with_retune,
    }
    for key, insert in inserters.items():
        done, asked = (
            [entry for entry in getattr(one, key) if tick_at(entry.at_s, wanted.rate_hz) < tick]
            for one in (flown, wanted)
        )
        if len(asked) < len(done):
            raise InputError(f"{source}: {key}: one that has acted before the branch cannot be taken back")
        spliced = replace(spliced, **{key: (*done, *getattr(wanted, key)[len(asked) :])})
        for entry in (entry for entry in asked if entry not in done):
            spliced = insert(spliced, tick, _edited_fields(entry, done))
    return spliced


def _edited_fields(entry: Command | Retune, done: list[Any]) -> Command | Retune:
    """Return only the edited fields of an entry, since later entries may have replaced the others."""
    was = next((other for other in done if other.at_s == entry.at_s), None)
    if was is None:
        return entry
    if isinstance(entry, Command):
        return replace(
            entry, **{key: None for key in amending.TARGETS if getattr(entry, key) == getattr(was, key)}
        )
    edited = {key: value for key, value in entry.settings.items() if was.settings.get(key) != value}
    return replace(entry, settings=edited or entry.settings)


def _faults(
    flown: tuple[SomeFault, ...], wanted: tuple[SomeFault, ...], tick: int, rate_hz: float, where: str
) -> Iterator[SomeFault]:
    """Yield the branch's faults, in their original order.

    A fault that was removed ends at `tick`, and a new one starts no earlier than `tick`.
    """
    for action, old, old_end, new, new_end in SequenceMatcher(None, flown, wanted, False).get_opcodes():
        if action == "equal":
            yield from flown[old:old_end]
            continue
        pairs = list(zip(flown[old:old_end], wanted[new:new_end], strict=False))
        while pairs and _only_duration_differs(*pairs[0], tick, rate_hz):
            yield pairs.pop(0)[1]
            old, new = old + 1, new + 1
        for fault in flown[old:old_end]:
            try:
                yield from amending.ended(fault, tick, rate_hz)
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None
        for index, fault in enumerate(wanted[new:new_end], new):
            window = fault.window(rate_hz)
            if window.stop <= tick:
                raise InputError(f"{where}[{index}].start_s: it is over before the branch, so it cannot act")
            if window.start < tick:
                left_s = fault.duration_s and (window.stop - tick) / rate_hz
                fault = replace(fault, start_s=tick / rate_hz, duration_s=left_s)
            yield fault


def _only_duration_differs(flown: Fault, wanted: Fault, tick: int, rate_hz: float) -> bool:
    """Whether only the duration differs, so that the fault can continue instead of starting again."""
    acting = all(tick <= fault.window(rate_hz).stop for fault in (flown, wanted))
    return acting and not isinstance(flown, Gust) and replace(flown, duration_s=wanted.duration_s) == wanted
