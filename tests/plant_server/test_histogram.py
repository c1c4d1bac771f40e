import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plant_server.flight.histogram import Histogram


@given(st.lists(st.integers(0, 1000) | st.integers(0, 2**63 - 1), min_size=1))
def test_percentiles_are_within_the_stated_error(durations_ns):
    exact = np.quantile(np.array(durations_ns) / 1000, [0.5, 0.99, 0.999, 1], method="inverted_cdf")
    assert list(Histogram(durations_ns).summary().values()) == pytest.approx(exact, rel=0.004)


def test_nothing_measured_is_not_zero():
    assert Histogram().summary() == {"p50": None, "p99": None, "p999": None, "max": None}
