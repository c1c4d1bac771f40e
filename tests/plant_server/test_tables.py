"""Vehicles with aerodynamic tables."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

import hil
from hil.campaign.dispersion import disperse
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.lookup import mach
from plant_server.vehicle.spec import COEFFICIENTS, load_vehicle
from tests.support.tables import tabulated, with_tables, write_table

COLUMNS = {
    "alpha_rad": 3,
    "elevator_rad": 12,
    "phi": 11,
    "pitch_rate_rad_s": 4,
    "velocity_ft_s": 0,
    "altitude_ft": 2,
}
RANGES = [(-0.1, 0.1), (-0.3, 0.3), (0.1, 1.4), (-0.5, 0.5), (7000, 9000), (70_000, 120_000), (6, 10)]


def fly(vehicle, **keys):
    return hil.run(mode="inprocess", overrides={"vehicle": vehicle, "duration_s": 20} | keys)


@pytest.mark.parametrize(
    ("metres", "sound_m_s"),
    [
        (0, 340.294),
        (11_000, 295.154),
        (20_000, 295.069),
        (30_000, 301.709),
        (40_000, 317.189),
        (50_000, 329.799),
    ],
)
def test_mach_follows_the_1976_standard_atmosphere(metres, sound_m_s):
    assert mach(sound_m_s / 0.3048, metres / 0.3048) == pytest.approx(1, rel=3e-6)


@pytest.mark.parametrize("dimensions", range(1, 8))
def test_interpolation_agrees_with_scipy(dimensions):
    chance = np.random.default_rng(dimensions)
    ranges = dict(zip([*COLUMNS, "mach"], RANGES, strict=True))
    names = chance.permutation(list(ranges))[:dimensions]
    axes = {
        name: np.sort([*ranges[name], *chance.uniform(*ranges[name], chance.integers(0, 4))])
        for name in names
    }
    values = chance.normal(size=[len(axis) for axis in axes.values()])
    write_table("drag.csv", "drag", axes, values, order=chance.permutation)
    points = np.zeros((500, 14))
    for name, column in COLUMNS.items():
        points[:, column] = chance.uniform(*ranges[name], 500)
        points[:5, column] = chance.choice(axes.get(name, ranges[name]), 5)
    at = {name: points[:, column] for name, column in COLUMNS.items()} | {
        "mach": [mach(*one) for one in points[:, [0, 2]]]
    }
    ours, plain = (
        Dynamics(one, 0.5).coefficients_at(points)
        for one in (load_vehicle(with_tables(drag="drag.csv")), load_vehicle())
    )
    expected = np.zeros_like(plain)
    expected[:, COEFFICIENTS.index("drag")] = RegularGridInterpolator(list(axes.values()), values)(
        np.transpose([at[name] for name in names])
    )
    assert ours - plain == pytest.approx(expected, abs=1e-12)


def test_a_tabulated_vehicle_trims_and_flies_like_its_polynomials_and_its_run_keeps_a_copy():
    vehicle = {"vehicle": tabulated("mine")}
    assert hil.trim(overrides=vehicle).input == pytest.approx(hil.trim().input, rel=0.01)
    poles = [np.linalg.eigvals(hil.linearize(overrides=one).A).real.max() for one in (vehicle, {})]
    assert poles[0] == pytest.approx(poles[1], rel=0.02)
    run = hil.run(
        mode="lockstep", duration_s=0.5, overrides=vehicle | {"link.answer_timeout_s": 60}, out="run"
    )
    assert hil.run(mode="inprocess", overrides=vehicle | {"record.every": 1000}).passed and run.report()
    shutil.rmtree("mine")
    assert hil.replay("run").matches
    assert (
        hil.run("run/scenario.toml", mode="inprocess").summary["trajectory_sha256"]
        == run.summary["trajectory_sha256"]
    )


def test_a_table_gives_pitch_damping():
    write_table("q.csv", "moment", {"pitch_rate_deg_s": [-90, 90]}, np.array([0.05, -0.05]) * np.pi)
    damped, plain = (hil.linearize(overrides=one).A for one in ({"vehicle": with_tables(moment="q.csv")}, {}))
    q_s = 0.5 * 0.00238 * np.exp(-85_000 / 24_000) * 7820**2 * 17
    assert damped[4, 4] - plain[4, 4] == pytest.approx(-0.1 * q_s * 17 / 246_500)


@pytest.mark.parametrize(
    ("axes", "keys", "cause"),
    [
        ({"mach": [7, 8]}, {}, "mach = 8.000"),
        ({"phi": [0.1, 0.3]}, {}, "phi = 0.300"),
        (
            {"alpha_deg": [0, 1.9]},
            {"faults": [{"kind": "gust", "duration_s": 0.05, "updraught_ft_s": 60}]},
            "alpha_deg = 1.9",
        ),
    ],
)
def test_leaving_a_grid_is_leaving_the_envelope(axes, keys, cause):
    write_table("zero.csv", "lift", axes, np.zeros(2))
    reason = fly(with_tables(lift="zero.csv"), **keys).summary["reasons"][0]
    assert reason.startswith("left the envelope") and cause in reason
    write_table("zero.csv", "lift", {"mach": [2, 5]}, np.zeros(2))
    with pytest.raises(hil.InputError, match=r"cannot trim .* mach = 7.97\d+ is outside \[2, 5\]"):
        fly(with_tables(lift="zero.csv"))


def test_faults_and_campaigns_reach_the_tables():
    def first_turn(vehicle, coefficient="lift"):
        step = {"kind": "coefficient_step", "coefficient": coefficient, "scale": 1.1}
        return fly(vehicle, duration_s=0.002, commands=[], faults=[step])["gamma_rad"][1]

    vehicle = tabulated("mine")
    assert first_turn(vehicle) == pytest.approx(first_turn("fahv"), rel=0.01)
    with pytest.raises(hil.InputError, match="lift has a table; scale it whole"):
        first_turn(vehicle, "lift.alpha")
    nominal = load_vehicle(vehicle)
    _, drawn, factors, *_ = disperse(Scenario(), nominal, 3)
    for axis, by in enumerate(("alpha_rad", "elevator_rad")):
        ours, own = (np.diff(one.tables["moment"].array(), axis=axis) for one in (drawn, nominal))
        assert ours == pytest.approx(own * factors[f"factor.moment.table.{by}"])
    campaign = hil.run_campaign(runs=3, duration_s=5, overrides={"vehicle": vehicle}, out="mc", workers=1)
    again = hil.run(campaign.scenario(2), mode="inprocess")
    assert (
        again.summary["trajectory_sha256"]
        == campaign["trajectory_sha256"][2]
        != campaign["trajectory_sha256"][1]
    )


GRID = [
    "alpha_deg,mach,lift",
    *(f"{a},{m},{a * m / 1e4}" for a, m in itertools.product((-4, 0.5, 4), (7, 9))),
]


@pytest.mark.parametrize(
    "save",
    [
        lambda lines: "\ufeff" + "\r\n".join(lines).upper(),
        lambda lines: "\n".join(["Tunnel run 7", *lines, "", ""]).replace(",", ";").replace(".", ","),
        lambda lines: "\n".join(["# alpha_deg, from run 7", *lines[:3], "#0,8,1", *lines[3:]]),
        lambda lines: "# " + "\n".join([lines[0], "deg,-,-", *lines[:0:-1]]).replace(",", "   "),
        lambda lines: "\n".join([lines[0] + ",drag,phi", *(line + ",1,0.3" for line in lines[1:])]).replace(
            ",", "\t"
        ),
    ],
)
def test_a_table_as_people_save_it_reads_the_same(save):
    Path("clean.csv").write_text("\n".join(GRID))
    Path("saved.txt").write_bytes(save(GRID).encode())
    assert load_vehicle(with_tables(lift="saved.txt")) == load_vehicle(with_tables(lift="clean.csv"))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (GRID[:3] + GRID[4:], r"the grid point alpha_rad = 0.0087\d+ \(0.5 deg\), mach = 7 is missing"),
        (GRID[:-1], r"\(4 deg\), mach = 9 is missing"),
        ([*GRID, GRID[2]], r"data rows 2 and 7 both give the point .*\(-4 deg\), mach = 9"),
        (["alpha_rad,mach,lift", *GRID[1:]], "column alpha_rad: it is not in radians"),
        (["alpha_deg,beta_deg,lift", *GRID[1:]], "column beta_deg: it is neither an input nor a coefficient"),
        (["alpha_deg,mach,drag", *GRID[1:]], "needs a column named lift"),
        ([*GRID[:-1], "4,9,"], "data row 6: lift is empty"),
        ([*GRID[:-1], "4,9"], "last line is cut short"),
        (["alpha_deg,altitude_ft,lift", "deg,m,-", *GRID[1:]], "altitude_ft: its units row says m"),
        (GRID[:2], "no input has two different values"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(lines, cause):
    Path("bad.csv").write_text("\n".join(lines))
    with pytest.raises(hil.InputError, match=f"tables.lift: bad.csv: .*{cause}"):
        load_vehicle(with_tables(lift="bad.csv"))


def test_a_missing_file_and_an_unknown_coefficient_are_named():
    for tables, cause in (
        ({"lift": "none.csv"}, "none.csv: No such file"),
        ({"lifts": "a.csv"}, "did you mean lift"),
    ):
        with pytest.raises(hil.InputError, match=cause):
            load_vehicle(with_tables(**tables))


def test_parker_is_found_by_name_from_any_folder():
    Path("deep").mkdir()
    Path("deep/flight.toml").write_text('vehicle = "parker"\nstart.velocity_ft_s = 7702.08')
    state, inputs = hil.trim("deep/flight.toml")
    lift = -1.8714e-2 + 4.6773 * state[3] + 0.76224 * inputs[1]
    q_s = 0.5 * 0.0036077824 * np.exp(-85_000 / 21_358) * 7702.08**2 * 17
    assert q_s * lift == pytest.approx(300 * 32.2, rel=0.01) and not state[5:].any()
