"""Finds the law of a recorded session. Run folders get shared, so code inside one is not trusted."""

from pathlib import Path

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.laws.catalogue import Controller
from fcs.link.handshake import settings_sha256
from fcs.tables import is_law_file
from hil.flying import laws
from hil.flying.laws import Asked
from plant_server.record.events import Session
from plant_server.record.reading import Record
from plant_server.scenario.plan import Plan


class UnavailableError(Exception):
    """The recorded law cannot be loaded, so only the plant can be rerun."""


def controller(session: Session, record: Record, plan: Plan, given_law: Asked) -> Controller:
    """Return the session's controller.

    `given_law` is the law that the user gave for the replay, if any; it gets the recorded settings.
    """
    settings = dict(plan.scenario.controller)
    law = str(settings.pop("law", ""))
    if given_law.name:
        return catalogue.configure(
            (session.settings or settings) | {"law": given_law.name}, plan.source, given_law.find
        )
    try:
        if session.law in catalogue.BUILT_IN and session.settings is not None:
            return catalogue.configure(session.settings | {"law": session.law}, plan.source)
        if session.law != Path(law).name or not (
            is_law_file(law) or ":" in law
        ):  # never load what a peer named
            raise InputError("it is not the scenario's law; to rerun one, give --law")
        if session.settings_sha256 not in (None, settings_sha256(settings)):
            raise InputError("its settings were not the scenario's")
        if record.folder and _lies_inside(law, record.folder):
            raise InputError("its code would come from the run's folder; if you trust it, give it with --law")
        return catalogue.configure(plan.scenario.controller, plan.source, laws.find)
    except InputError as error:
        raise UnavailableError(error) from None


def _lies_inside(law: str, folder: Path) -> bool:
    """Whether the law's code could come from `folder`.

    A module is also looked for in the working directory, and a relative file beside the scenario.
    """
    if is_law_file(law) and not Path(law).is_absolute():
        return True
    places = [*catalogue.files(law).values(), *([] if is_law_file(law) else [Path.cwd()])]
    return any(
        Path(step).resolve() == folder.resolve()
        for place in places
        for step in (place, *place.parents, *place.resolve().parents)
    )
