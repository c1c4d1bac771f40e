"""`dnn` keeps its lead over `lqr`, and the manual says what the tool prints."""

import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
tool = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/compare_laws.py")))


def fly_both(flight):
    return [tool.fly({"law": law}, tool.FLIGHTS[flight] | {"duration_s": 60}, 0) for law in ("dnn", "lqr")]


def test_half_the_nominal_peaks():
    dnn, lqr = fly_both("Nominal")
    assert all(getattr(dnn, peak) <= getattr(lqr, peak) / 2 for peak in tool.PEAKS)


def test_half_the_dispersed_peaks():
    dnn, lqr = (tool.fly_dispersed({"law": law}, [], 12, 0) for law in ("dnn", "lqr"))
    assert all(outcome.passed for outcome in dnn)
    assert (np.divide(tool.percentiles(dnn, 95), tool.percentiles(lqr, 95)) <= 0.5).all()


def test_less_elevator_under_noise():
    dnn, lqr = fly_both("Noise")
    assert dnn.passed
    assert dnn.elevator_rate_rms_deg_s <= lqr.elevator_rate_rms_deg_s


def test_the_empty_vehicle_survives_delay():
    assert [outcome.passed for outcome in fly_both("Delay, empty")] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("table", tool.TABLES)
def test_the_manual_holds_the_table(table):
    pages = (ROOT / "docs" / page for page in ("comparison.md", "dnn-kalman.md"))
    assert tool.markdown(table) in "".join(page.read_text(encoding="utf-8") for page in pages)


def test_the_manual_holds_the_nominal_flights():
    row = itertools.islice(tool.flights(0, 0), 1, 2)
    assert " | ".join(*row) in (ROOT / "docs/comparison.md").read_text(encoding="utf-8")
