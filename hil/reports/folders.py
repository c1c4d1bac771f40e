"""Tells runs from campaigns, and writes their page."""

from collections.abc import Sequence
from pathlib import Path

from fcs.errors import InputError
from hil.campaign.folder import is_campaign, open_campaign
from hil.reports import campaigns, page, runs
from plant_server.record.reading import open_record


def report(folders: Sequence[Path], out: Path | None) -> Path:
    """Returns the page's path."""
    places = list(dict.fromkeys(folder.resolve() for folder in folders))
    given = {folder.resolve(): folder for folder in folders}
    short = len({place.name for place in places}) == len(places)
    named = {place.name if short else str(given[place]): given[place] for place in places}
    path = page.checked(out or folders[0] / (page.REPORT if len(named) == 1 else "comparison.html"))
    found = {name: open_campaign(folder) for name, folder in named.items() if is_campaign(folder)}
    flown = {name: open_record(folder) for name, folder in named.items() if name not in found}
    if found and flown:
        raise InputError(
            f"{named[next(iter(found))]} is a campaign and {named[next(iter(flown))]} is a run; "
            "a page shows one kind"
        )
    if found:
        campaigns.write(path, found)
    else:
        runs.write(path, flown)
    return path
