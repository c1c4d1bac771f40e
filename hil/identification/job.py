"""A whole identification: reads, learns, judges, and writes the vehicle and its report."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from fcs.errors import InputError
from fcs.tables import Fraction, convert, to_plain
from hil.files import refuse_existing, write_settings
from hil.identification import agreement, coverage, kinematics, records, report, units
from hil.identification.learn import learn
from hil.identification.records import Stretch
from hil.identification.units import Mapped
from hil.reports import page
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle, load_vehicle


@dataclass(frozen=True)
class Identified:
    vehicle: Path
    report: Path
    figures: dict[str, Any]
    sections: list[page.Section] = field(repr=False)

    @property
    def fits(self) -> bool:
        """Whether the learned vehicle can be trusted."""
        return not self.figures["reasons"]


class Options(NamedTuple):
    held_out: Sequence[Path]
    vehicle: Path | None
    extend: Path | None
    tables: Mapping[str, Path]
    freeze: Collection[str]
    truth: Path | None
    fuel: float | None
    seed: int
    columns: Path | Mapping[str, Any] | None


def identify(
    training: Sequence[Path],
    out: Path,
    options: Options,
    *,
    force: bool,
    progress: Callable[[int], None] = lambda done: None,
) -> Identified:
    held_out, vehicle, extend, tables, freeze, truth, fuel, seed, columns = options
    if vehicle and extend:
        raise InputError("give only one of vehicle and extend; the model being extended supplies the vehicle")
    if not training or seed < 0 or out.suffix.lower() != ".toml":
        raise InputError(
            f"{out}: needs at least one record, a seed of 0 or more, and a name that ends in .toml"
        )
    if both := {path.resolve() for path in training} & {path.resolve() for path in held_out}:
        raise InputError(f"{min(both)}: a record cannot be both trained on and held out")
    for path in (out, out.with_suffix(".html")):
        refuse_existing(path, force=force)
    named, true = (load_vehicle(path) if path else None for path in (extend or vehicle, truth))
    if extend and named and not named.networks.anchors:
        raise InputError(f"{extend}: networks.anchors: only a vehicle from hil identify can be extended")
    given, trained_on, tested_on = _checked(training, held_out, named, fuel, units.read_mapping(columns))
    learned = learn(
        given,
        trained_on,
        tested_on,
        extend=bool(extend),
        tables=tables,
        freeze=freeze,
        seed=seed,
        progress=progress,
    )
    write_settings(out, tomli_w.dumps(to_plain(learned.vehicle)), force=force)
    figures, sections = report.evaluate(learned, trained_on, tested_on, true)
    page.write(out.with_suffix(".html"), f"Identification of {out.name}", sections)
    return Identified(out, out.with_suffix(".html"), figures, sections)


def _checked(
    training: Sequence[Path],
    held_out: Sequence[Path],
    named: Vehicle | None,
    fuel: float | None,
    mapped: Mapped,
) -> tuple[Vehicle, list[Stretch], list[Stretch]]:
    """Return the given vehicle, and the training and held-out records with biases and lags removed."""
    level = Scenario().fuel if fuel is None else convert(fuel, Fraction, "fuel")
    if mapped and all(path.is_dir() for path in (*training, *held_out)):
        raise InputError("columns: it would be ignored, because a run folder has its own names")
    trained_on, tested_on = (records.load(paths, level, mapped) for paths in (training, held_out))
    every = [*trained_on, *tested_on]
    if (
        fuel is not None
        and all(one.has_fuel for one in every)
        and any(abs(one.points[0, -1] - fuel) > 1e-6 for one in every)
    ):
        raise InputError("fuel: it would be ignored, because every record has a fuel level of its own")
    given = agreement.given_vehicle(named, load_vehicle(), every)
    coverage.check_excitation(trained_on)
    for _, group in groupby(every, lambda record: record.path):
        stretches = list(group)
        agreement.check_envelope(stretches, given)
        kinematics.reconcile(stretches)
        agreement.reconcile(stretches, given, fuel_is_given=fuel is not None)
    return given, trained_on, tested_on
