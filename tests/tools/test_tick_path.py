import pytest

from tools.audit import tick_path


@pytest.mark.parametrize(
    ("law", "allocates"), [("dnn", False), ("tools.controllers.example_law:StateFeedback", True)]
)
def test_only_libzmq_and_python_laws_allocate_on_the_tick_path(tmp_path, monkeypatch, law, allocates):
    monkeypatch.setattr(tick_path, "RATE_HZ", 1000)
    short, long = (
        tick_path.allocations("zeromq", duration_s, tmp_path, "--law", law) for duration_s in (0.1, 1.1)
    )
    growth = {side: long[side] - short[side] for side in long}
    assert all(side["allocations in libzmq"] > 500 for side in growth.values())
    assert growth["plant"]["other allocations"] < 900
    assert (growth["controller"]["other allocations"] >= 900) == allocates


def test_nothing_allocates_for_a_sealed_datagram(tmp_path, monkeypatch):
    monkeypatch.setattr(tick_path, "RATE_HZ", 1000)
    short, long = (tick_path.allocations("udp", duration_s, tmp_path) for duration_s in (0.1, 1.1))
    assert all(sum((long[side] - short[side]).values()) < 900 for side in long)
