"""A whole identification: reads, learns, judges, and writes the vehicle and its report."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from fcs.errors import InputError
from fcs.tables import to_plain
from hil.files import refuse_existing, write_settings
from hil.identification import agreement, records, report
from hil.identification.learn import learn
from hil.reports import page
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import DEFAULT_VEHICLE, load_vehicle

POOR_FIT = 3.0  # times the noise


@dataclass(frozen=True)
class Identified:
    vehicle: Path
    report: Path
    figures: dict[str, Any]
    sections: list[page.Section] = field(repr=False)

    @property
    def fits(self) -> bool:
        return bool(self.figures["fit_rms"] < POOR_FIT)


class Options(NamedTuple):
    held_out: Sequence[Path]
    vehicle: Path | None
    extend: Path | None
    tables: Mapping[str, Path]
    freeze: Collection[str]
    truth: Path | None
    fuel: float | None
    seed: int


def identify(
    training: Sequence[Path],
    out: Path,
    options: Options,
    *,
    force: bool,
    progress: Callable[[int], None] = lambda done: None,
) -> Identified:
    held_out, vehicle, extend, tables, freeze, truth, fuel, seed = options
    if vehicle and extend:
        raise InputError("a model that is being extended is its own vehicle; give only one of the two")
    if not training or seed < 0 or out.suffix.lower() != ".toml":
        raise InputError(
            f"{out}: needs at least one record, a seed of 0 or more, and a name that ends in .toml"
        )
    if both := {path.resolve() for path in training} & {path.resolve() for path in held_out}:
        raise InputError(f"{min(both)}: a record cannot be both trained on and held out")
    for path in (out, out.with_suffix(".html")):
        refuse_existing(path, force=force)
    given, true = load_vehicle(extend or vehicle or DEFAULT_VEHICLE), load_vehicle(truth) if truth else None
    if extend and not given.networks.anchors:
        raise InputError(f"{extend}: networks.anchors: only a vehicle from hil identify can be extended")
    level = Scenario().fuel if fuel is None else fuel
    trained_on, tested_on = records.load(training, level), records.load(held_out, level)
    for record in (*trained_on, *tested_on):
        agreement.check(record, given, fuel_is_guessed=fuel is None)
    learned = learn(
        given, trained_on, extend=bool(extend), tables=tables, freeze=freeze, seed=seed, progress=progress
    )
    write_settings(out, tomli_w.dumps(to_plain(learned.vehicle)), force=force)
    figures, sections = report.evaluate(learned, trained_on, tested_on, true)
    page.write(out.with_suffix(".html"), f"Identification of {out.name}", sections)
    return Identified(out, out.with_suffix(".html"), figures, sections)
