from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet
from scipy.io import loadmat

import hil
from hil.results import export
from tests.support.inprocess import NOISE, fly
from tests.support.terminal import hil_command

FIXED_NAMES = {
    *("time_s", "velocity_ft_s", "gamma_rad", "altitude_ft", "alpha_rad", "pitch_rate_rad_s"),
    *("eta1", "eta1_rate", "eta2", "eta2_rate", "eta3", "eta3_rate", "phi", "elevator_rad"),
    *("phi_cmd", "elevator_cmd_rad", "velocity_ref_ft_s", "altitude_ref_ft"),
}
READERS = {
    "csv": lambda path: np.genfromtxt(path, delimiter=",", names=True),
    "parquet": parquet.read_table,
    "mat": lambda path: loadmat(path, squeeze_me=True),
}


@pytest.mark.parametrize("ending", READERS)
def test_every_signal_survives_at_full_precision(capsys, monkeypatch, ending):
    monkeypatch.setattr(export, "BATCH", 64)
    run = hil.run(mode="inprocess", duration_s=0.15, out="run", overrides={"faults": [NOISE]})
    assert hil_command(capsys, "export", "run", f"out/table.{ending}").returncode == 0
    table = READERS[ending](f"out/table.{ending}")
    assert set(run.columns) >= FIXED_NAMES
    assert_array_equal(table["time_s"], np.arange(150) / 1000)
    for name in run.columns:
        assert_array_equal(table[name], run[name])


@pytest.mark.parametrize(("name", "cause"), [("x.xlsx", "must end in .csv"), ("file/x.csv", "file/x.csv: ")])
def test_a_bad_name_leaves_nothing(name, cause):
    Path("file").touch()
    with pytest.raises(hil.InputError, match=cause):
        fly(duration_s=0.01).export(name)
    assert list(Path().iterdir()) == [Path("file")]


def test_parquet_mat_and_pandas_carry_the_units_and_the_scenario():
    named = [{"name": "\u03b1 stays small", "signal": "alpha_rad", "max": 1}]
    run = hil.run(mode="inprocess", duration_s=0.05, out="run", overrides={"requirements": named})
    run.export("run.parquet"), run.export("run.mat")
    schema, mat, frame = (
        parquet.read_schema("run.parquet"),
        loadmat("run.mat", simplify_cells=True),
        run.to_pandas(),
    )
    scenario = Path("run/scenario.toml").read_text(encoding="utf-8")
    assert schema.metadata[b"scenario"].decode() == mat["scenario"] == frame.attrs["scenario"] == scenario
    for name, unit in {"time_s": "s", "alpha_rad": "rad", "estimated_velocity_ft_s": "ft/s"}.items():
        assert schema.field(name).metadata[b"unit"].decode() == mat["units"][name] == unit
        assert frame.attrs["units"][name] == unit
    assert frame.equals(parquet.read_table("run.parquet").to_pandas())


def test_an_export_has_the_fuel_level_of_each_tick():
    burn = {"kind": "fuel_burn", "per_s": 1, "start_s": 0.002, "duration_s": 0.003}
    fly(burn, duration_s=0.007, fuel=0.7).export("table.parquet")
    assert READERS["parquet"]("table.parquet")["fuel"].to_pylist() == pytest.approx(
        [0.7, 0.7, 0.699, 0.698, *[0.697] * 3]
    )
