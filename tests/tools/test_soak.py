import runpy
from pathlib import Path

is_flat = runpy.run_path(str(Path(__file__).parents[2] / "tools/soak.py"))["is_flat"]


def test_steady_growth_fails_and_warming_up_does_not():
    assert not is_flat("leak", list(range(50_000, 54_000, 40)), 1024)
    assert is_flat("warm-up", [20_000] * 20 + [50_000] * 80, 1024)


def test_too_few_samples_prove_nothing():
    assert not is_flat("short", [50_000] * 5, 1024)
