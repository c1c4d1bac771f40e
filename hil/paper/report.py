"""The page and the JSON of `hil paper`."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fcs import __version__
from hil.campaign.workers import PoolOptions, pool
from hil.files import replacing
from hil.paper import figures
from hil.paper.claims import CLAIMS, STATES, Claim, Evidence, Finding
from hil.paper.experiments import BASELINE, LAWS, Results
from hil.paper.measures import INITIAL_ERRORS
from hil.reports import page, printing
from hil.reports.charts import Chart, legend
from hil.reports.tables import Judged, Table

FIGURES, PRINTED = "figures.json", "figures"

Findings = dict[str, list[Finding]]  # by law, in the order of CLAIMS


def judge(results: Results) -> Findings:
    flown = {law: flight.measures for law, flight in results.tracking.items()}
    evidence = {
        law: Evidence(results.final_rms[law], results.example[law].measures, flown[law], flown[BASELINE])
        for law in LAWS
    }
    return {law: [claim.judge(evidence[law]) for claim in CLAIMS] for law in LAWS}


def lines(findings: Findings) -> Iterator[str]:
    """Yield each claim and its findings as lines for the terminal."""
    for index, claim in enumerate(CLAIMS):
        yield f"{claim.section} {claim.text}"
        yield from (
            f"    {law:<12}{found[index].word}: {found[index].measured}" for law, found in findings.items()
        )


def tally(findings: Findings) -> str:
    held = (f"{sum(f.holds is True for f in found)} for {law}" for law, found in findings.items())
    return f"Claims that hold on this vehicle, of {len(CLAIMS)}: {', '.join(held)}."


def write(folder: Path, results: Results, findings: Findings, kind: str) -> None:
    """Write the page, the JSON and the figures for print, whose file suffix is `kind`."""
    by_claim = list(zip(CLAIMS, zip(*findings.values(), strict=True), strict=True))
    document = {
        "release": __version__,
        "seed": results.seed,
        "claims": [
            {"section": claim.section, "claim": claim.text, "test": claim.test}
            | {law: finding._asdict() for law, finding in zip(findings, found, strict=True)}
            for claim, found in by_claim
        ],
        "identification": {key: getattr(results, key) for key in ("inputs", "flown_s", "final_rms")},
        "example": {"input": results.example_input} | {law: f.measures for law, f in results.example.items()},
        "tracking": {law: flown.measures for law, flown in results.tracking.items()},
    }
    with replacing(folder / FIGURES) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    method = (
        "dnn-paper is the law as printed, dnn is our version, and dnn-kalman trains the network with Kalman "
        "filters. The paper gives no vehicle "
        "coefficients, P, K, initial weights or back-stepping design, so those are ours, as are the "
        "tests below. The identifiers start {:g} ft/s and {:g} ft off; back-stepping has none to disturb. "
    ).format(*INITIAL_ERRORS.values()) + f"Seed {results.seed}."
    shown = [*figures.identification(results), *figures.tracking(results), *figures.comparison(results)]
    charts = {section.name: section for section in shown if isinstance(section, Chart)}

    def judged(claim: Claim, law: str, finding: Finding) -> Judged:
        """Link to the first of the claim's figures that shows the law, or else to the law's own flight."""
        names = (name.format(law=law) for name in (*claim.figures, STATES))
        links = (
            (name, re.split(r"[.,]", charts[name].title)[0])
            for name in names
            if name in charts and any(one.name == law for one in legend(charts[name]))
        )
        return Judged(finding.holds, finding.word, f"{finding.measured}.", next(links, None))

    rows = [
        [
            f"{claim.section} {claim.text}",
            claim.test,
            *(judged(claim, *pair) for pair in zip(findings, found, strict=True)),
        ]
        for claim, found in by_claim
    ]
    claims = Table("Claims and measurements", ["The paper's claim", "Test", *findings], rows)
    page.write(
        folder / page.REPORT, "The paper's section 5, flown again", [tally(findings), method, claims, *shown]
    )
    with pool(PoolOptions(), len(charts)) as workers:  # drawing takes longer than all the flights
        paths = {folder / PRINTED / f"{name}.{kind}": chart for name, chart in charts.items()}
        for job in [workers.submit(_print, chart, path) for path, chart in paths.items()]:
            job.result()


def _print(chart: Chart, path: Path) -> None:
    printing.save(printing.figure(chart, printing.WIDTHS_MM["page" if chart.columns > 1 else "column"]), path)
