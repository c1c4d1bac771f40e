"""A campaign's percentiles and worst cases."""

from hil.campaign.folder import TRACKING, Campaign
from hil.reports.tables import Table


def tables(campaign: Campaign) -> list[Table]:
    summary = campaign.summary
    figures = summary["tracking"] | summary["effort"]
    by_case = {outcome["case"]: outcome for outcome in campaign.outcomes}
    worst = dict.fromkeys(case for pair in zip(*summary["worst"].values(), strict=True) for case in pair)
    shown = ["case", "fuel", *TRACKING[:2], "passed", "reasons"]
    return [
        Table(
            f"{summary['law']}: {summary['passed']} of {summary['runs']} flights passed",
            ["", "p50", "p95", "max"],
            [[name, *spread.values()] for name, spread in figures.items()],
        ),
        Table("Worst cases", shown, [[by_case[case].get(name) for name in shown] for case in worst]),
    ]
