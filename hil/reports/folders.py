"""Tells runs, campaigns and sweeps apart, and writes their page."""

from collections.abc import Sequence
from pathlib import Path

from fcs.errors import InputError
from hil.campaign.folder import holds_cases
from hil.campaign.results import Campaign, Sweep, open_results
from hil.reports import campaigns, page, runs, sweeps
from plant_server.record.reading import Record, open_record


def by_name(folders: Sequence[Path]) -> dict[str, Path]:
    """Key each distinct folder by its name, or by the path as given if the names are not unique."""
    given = {folder.resolve(): folder for folder in folders}
    short = len({place.name for place in given}) == len(given)
    return {place.name if short else str(folder): folder for place, folder in given.items()}


def report(folders: Sequence[Path], out: Path | None) -> Path:
    """Write the page for these folders, and return its path."""
    named = by_name(folders)
    path = page.checked(out or folders[0] / (page.REPORT if len(named) == 1 else "comparison.html"))
    opened = {
        name: open_results(one) if holds_cases(one) else open_record(one) for name, one in named.items()
    }
    kinds = {type(one).__name__.lower().replace("record", "run"): named[name] for name, one in opened.items()}
    if len(kinds) > 1:
        described = " and ".join(f"{folder} is a {kind}" for kind, folder in sorted(kinds.items()))
        raise InputError(f"{described}; a page shows one kind")
    name, first = next(iter(opened.items()))
    if isinstance(first, Sweep):
        if len(opened) > 1:
            raise InputError("a page shows one sweep; give one folder")
        sweeps.write(path, name, first)
    elif isinstance(first, Campaign):
        campaigns.write(path, {name: one for name, one in opened.items() if isinstance(one, Campaign)})
    else:
        runs.write(path, {name: one for name, one in opened.items() if isinstance(one, Record)})
    return path
