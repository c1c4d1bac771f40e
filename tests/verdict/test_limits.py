import msgspec
import pytest

import hil
from plant_server.record.summary import Summary
from plant_server.scenario.plan import load_plan
from plant_server.verdict.limits import broken


@pytest.mark.parametrize(
    ("figures", "limits", "reason"),
    [
        ({}, {}, None),
        ({"velocity_peak_ft_s": 5}, {}, "peak speed error"),
        ({"altitude_peak_ft": 10}, {}, "peak altitude error"),
        ({"altitude_peak_ft": float("nan")}, {}, "peak altitude error"),
        ({"slips": 5}, {}, "5 misses and 5 slips in 1000 ticks"),
        ({"freezes": 1}, {}, "1 freezes"),
        ({}, {"velocity_peak_ft_s": 1}, "not under 1 ft/s"),
        ({"freezes": 1, "slips": 90}, {"freezes": 1, "miss_and_slip_fraction": 0.1}, None),
    ],
)
def test_each_limit(figures, limits, reason):
    just_inside = {"velocity_peak_ft_s": 4.99, "altitude_peak_ft": 9.99, "missed_deadlines": 5, "slips": 4}
    figures = just_inside | {"freezes": 0} | figures
    summary = hil.run(mode="inprocess", duration_s=1).summary
    summary |= {part: summary[part] | figures for part in ("tracking", "timing")}
    reasons = broken(load_plan(None, {"limits": limits}).scenario, msgspec.convert(summary, Summary))
    assert [reason in text for text in reasons] == ([True] if reason else [])
