"""hil bench and doctor."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from fcs.errors import FAILED, PASSED, InputError
from hil.commands import options

NO_VERDICT = dict.fromkeys(("limits", "requirements"), "a benchmark gives no verdict")


class Transport(StrEnum):
    ipc = "ipc"
    tcp = "tcp"
    curve = "curve"


class Frames(StrEnum):
    zeromq = "zeromq"
    datagram = "datagram"


def bench(
    duration: Annotated[float, Option(metavar="S", help="Seconds of flight for each case.")] = 2,
    rate: Annotated[
        list[float] | None, Option(metavar="HZ", help="Measure only this rate. Repeatable.")
    ] = None,
    transport: Annotated[
        list[Transport] | None, Option(help="Measure only this transport. Repeatable.")
    ] = None,
    frames: Annotated[
        list[Frames] | None, Option(help="Measure only this value of link.frames. Repeatable.")
    ] = None,
    full: Annotated[
        bool,
        Option(
            "--full", help="Measure every link and rate, with and without real-time privileges and CPU load."
        ),
    ] = False,
    compare: Annotated[
        Path | None, Option(metavar="FILE", help="Compare with a saved bench.json, or its folder.")
    ] = None,
    target: options.Target = None,
    out: options.Out = None,
    assignments: options.Assignments = None,
    as_json: options.Json = False,
) -> None:
    """Measure what rate this machine and link can hold, and where a tick's time goes."""
    import msgspec

    from hil.bench import cases, report, results
    from hil.flying.prepare import prepare
    from hil.target.choice import choose_starter
    from plant_server.record import run_folder
    from plant_server.scenario import overrides, usage

    extra = overrides.parse(assignments or [])
    own_options = {"rate_hz": "--rate", "duration_s": "--duration", "link.frames": "--frames"}
    if not target:
        own_options |= {"link.endpoint": "--transport", "link.keys": "--transport"}
    for key, option in own_options.items():
        if key in extra:  # it would make the cases identical, although their titles differ
            raise InputError(f"--set {key}: each case sets this; use {option}")
    chosen = cases.standard()
    kinds: list[Any] = [kind.value for kind in frames or Frames]
    if full or rate or transport or frames:
        links: list[Any] = [link.value for link in transport or (Transport if full else [Transport.ipc])]
        chosen = cases.grid(links, kinds, rate, [True, False][: 1 + full], [False, True][: 1 + full])
    if target:
        if full or transport:
            raise InputError("--target measures its own link; leave out --full and --transport")
        chosen = cases.grid(["target"], kinds, rate, [True], [False])
    if "delay_ticks" in extra:  # titles and the recommendation must name the delay that flew
        delay = extra.pop("delay_ticks")
        chosen = [msgspec.structs.replace(case, delay_ticks=delay) for case in chosen]
    starter = choose_starter(target)
    saved = results.load(compare) if compare else None
    for case in chosen:
        setup = prepare(None, cases.overrides(case, duration) | extra, None, starter.defaults)
        usage.refuse(
            extra, {**usage.BY_MODE["realtime"], **starter.unused, **NO_VERDICT}, setup.plan.scenario
        )
        run_folder.check_folder(setup.plan, out)

    measured = []
    print(f"flying {len(chosen)} case{'s' * (len(chosen) > 1)} of {duration:g} s", file=sys.stderr)
    for one in cases.survey(chosen, duration, extra, starter):
        print(f"  {one.case.title()}", file=sys.stderr)
        measured.append(one)
    result = results.collect(measured, duration)

    folder = run_folder.claim_folder(out, "bench-")
    text = msgspec.json.encode(result).decode()
    (folder / results.FILE).write_text(text, encoding="utf-8")
    report.write(folder / "report.html", result, saved)
    for table in results.tables(result, saved):
        table.show(stderr=as_json)
    print(results.advice(result), file=sys.stderr if as_json else sys.stdout)
    print(f"wrote {folder / results.FILE} and {folder / 'report.html'}", file=sys.stderr)
    if as_json:
        print(text)


def doctor(
    address: Annotated[str | None, Argument(metavar="USER@HOST", help="The same as --target.")] = None,
    target: options.Target = None,
    strict: Annotated[bool, Option("--strict", help="Exit with status 1 if anything needs a fix.")] = False,
    duration: Annotated[float, Option(metavar="S", help="Seconds of flight at each rate.")] = 2,
    as_json: options.Json = False,
) -> None:
    """Check a machine for real-time work. Print each problem, its fix, and the highest rate that holds."""
    import msgspec

    from fcs.realtime import probe
    from hil.bench import cases, results
    from hil.bench.doctor import examine, examine_link
    from hil.target.choice import choose_starter
    from hil.target.remote import OnTarget

    if target and address:
        raise InputError("give only one of USER@HOST and --target")
    starter = choose_starter(target or address)
    remote = starter if isinstance(starter, OnTarget) else None
    facts = remote.facts() if remote else probe.gather()
    chosen = cases.grid(["target" if remote else "ipc"], cases.RATES_HZ, None, [True], [False])
    print(f"checking {facts.cpu} with {len(chosen)} flights of {duration:g} s", file=sys.stderr)
    result = results.collect(list(cases.survey(chosen, duration, {}, starter)), duration)
    usual = cases.Condition()
    at_default_rate = [
        one for one in result.cases if (one.case.rate_hz, one.case.frames) == (usual.rate_hz, usual.frames)
    ][-1]
    findings = examine(facts) + examine_link(at_default_rate)
    if as_json:
        report = {
            "facts": facts,
            "findings": [one._asdict() for one in findings],
            "recommended": result.recommended,
        }
        print(msgspec.json.encode(report).decode())
    else:
        for check, found, fix in findings:
            print(f"{'FIX' if fix else 'ok':<5}{check:<26}{found}" + (f"\n{'':<7}{fix}" if fix else ""))
        print(f"highest rate that held for {duration:g} s; {results.advice(result)}")
    raise Exit(FAILED if strict and any(finding.fix for finding in findings) else PASSED)
