"""hil bench."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hil.commands import options


class Transport(StrEnum):
    ipc = "ipc"
    tcp = "tcp"
    curve = "curve"


def bench(
    duration: Annotated[float, Option(metavar="S", help="Seconds of flight for each case.")] = 2,
    rate: Annotated[list[float] | None, Option(metavar="HZ", help="Only this rate. Repeatable.")] = None,
    transport: Annotated[list[Transport] | None, Option(help="Only this link. Repeatable.")] = None,
    full: Annotated[
        bool, Option("--full", help="Every link and rate, with and without privileges and load.")
    ] = False,
    compare: Annotated[Path | None, Option(metavar="FILE", help="A saved bench.json, or its folder.")] = None,
    out: options.Out = None,
    assignments: options.Assignments = None,
    as_json: options.Json = False,
) -> None:
    """Measure what rate this machine and link can hold, and where a tick's time goes."""
    import msgspec

    from hil.bench import cases, report, results
    from hil.flying.prepare import prepare
    from plant_server.flight import overrides, record

    extra = overrides.parse(assignments or [])
    chosen = cases.standard()
    if full or rate or transport:
        links: list[Any] = [link.value for link in transport or (Transport if full else [Transport.ipc])]
        chosen = cases.grid(
            links, rate or cases.RATES_HZ, [True, False][: 1 + full], [False, True][: 1 + full]
        )
    saved = results.load(compare) if compare else None
    for case in chosen:
        record.check_folder(prepare(None, cases.overrides(case, duration) | extra).plan, out)

    measured = []
    for number, case in enumerate(chosen, 1):
        print(f"{number}/{len(chosen)}  {case.title()}", file=sys.stderr)
        measured.append(cases.measure(case, duration, extra))
    result = results.collect(measured, duration)

    folder = record.claim_folder(out, "bench-")
    text = msgspec.json.encode(result).decode()
    (folder / results.FILE).write_text(text, encoding="utf-8")
    report.write(folder / "report.html", result, saved)
    for table in results.tables(result, saved):
        table.show(stderr=as_json)
    print(f"wrote {folder / results.FILE} and {folder / 'report.html'}", file=sys.stderr)
    if as_json:
        print(text)
