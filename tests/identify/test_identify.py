from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import hil
from hil.campaign.dispersion import disperse
from hil.identification import assess, records, tunnel
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.networks import INPUTS, LEARNED
from plant_server.vehicle.spec import COEFFICIENTS, DEFAULT_VEHICLE, load_vehicle
from tests.support.identification import airframe, fly


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("identify")


@pytest.fixture(scope="module")
def flight(folder):
    return fly(folder, "multisine", 7820, 85_000, 12)


@pytest.fixture(scope="module")
def learned(folder, flight):
    held_out = fly(folder, "random_steps", 7820, 85_000, 3)
    return hil.identify(
        [flight], out=folder / "a.toml", vehicle=airframe(folder), test=[held_out], truth=DEFAULT_VEHICLE
    )


@pytest.fixture
def lines(flight):
    hil.open_run(flight).export("flight.csv")
    return Path("flight.csv").read_text().splitlines()[:3001]


def added(kind, **keys):
    run = hil.run(mode="inprocess", duration_s=20.001, overrides={"excitation": [{"kind": kind} | keys]})
    answers, commands = (
        run.matrix(("phi_answer", "elevator_answer_rad")),
        run.matrix(("phi_cmd", "elevator_cmd_rad")),
    )
    return commands[1:] - answers[:-1]


def test_multisines_are_orthogonal_with_a_low_peak_factor():
    signals = added("multisine", phi=0.1, elevator_deg=2)[:10_000]
    assert np.abs(signals).max(0) == pytest.approx([0.1, np.radians(2)], rel=0.01)
    assert abs(np.corrcoef(signals.T)[0, 1]) < 1e-9
    assert (np.abs(signals).max(0) / signals.std(0) < 2.1).all()  # in phase, 12 harmonics would give 4.9
    harmonics = [list(np.flatnonzero(np.abs(np.fft.rfft(signal)) > 1e-6)) for signal in signals.T]
    assert harmonics == [list(range(2, 26, 2)), list(range(3, 26, 2))]


def test_random_steps_hold_uniform_levels():
    signals = added("random_steps", phi=0.1, elevator_deg=1, hold_s=0.1)
    assert (np.abs(np.diff(signals, axis=0)) > 1e-9).sum(0) == pytest.approx([200, 200], rel=0.2)
    assert np.abs(signals).max(0) == pytest.approx([0.098, np.radians(0.98)], rel=0.021)


def test_a_short_flight_gives_a_vehicle_that_fits_trims_and_flies(learned):
    assert 0.8 < learned.figures["fit_rms"] < 1.1
    poles = learned.figures["truth"]["unstable_pole_rad_s"]
    assert poles["learned"] == pytest.approx(poles["true"], rel=0.03)
    assert "cannot be told from drag" in learned.report.read_text()
    level = {"vehicle": learned.vehicle, "commands": []}
    assert hil.trim(overrides=level).input == pytest.approx(hil.trim().input, rel=0.02)
    assert hil.run(mode="inprocess", duration_s=5, overrides=level).passed
    beyond = hil.run(mode="inprocess", duration_s=20, overrides={"vehicle": learned.vehicle})
    assert "left the envelope" in beyond.summary["reasons"][0]


def test_training_is_seeded_and_reads_no_true_coefficient(learned, flight):
    hil.open_run(flight).export("flight.parquet")
    again = hil.identify(["flight.parquet"], out="b.toml", test=flight.parent.glob("random_steps*"))
    assert again.vehicle.read_text() == learned.vehicle.read_text()
    assert "fuel is taken as" not in again.report.read_text()


def test_the_compiled_networks_are_the_files_formula(learned, flight):
    vehicle, points = load_vehicle(learned.vehicle), records.load([flight], 0.5)[0].points
    inputs = points[:, [records.SIGNALS.index(name) for name in INPUTS]]
    for name in LEARNED:
        net = getattr(vehicle.networks, name)
        expected = (
            net.offset
            + expit((inputs - net.centre) / net.scale @ np.transpose(net.weights) + net.bias) @ net.output
        )
        assert Dynamics(vehicle, 0.5).coefficients_at(points)[:, COEFFICIENTS.index(name)] == pytest.approx(
            expected, abs=1e-12
        )


def test_dispersion_and_coefficient_steps_reach_the_networks(learned, flight):
    vehicle, points = load_vehicle(learned.vehicle), records.load([flight], 0.5)[0].points
    lift = [
        Dynamics(one, 0.5).coefficients_at(points)[:, COEFFICIENTS.index("lift")].mean()
        for one in (vehicle, *(disperse(Scenario(), vehicle, case)[1] for case in range(100)))
    ]
    assert np.abs(np.array(lift) / lift[0] - 1).max() == pytest.approx(0.2, abs=0.015)

    def stepped(coefficient, path):
        fault = {"kind": "coefficient_step", "coefficient": coefficient, "scale": 1.1}
        changes = {"vehicle": path, "commands": [], "faults": [fault]}
        return hil.run(mode="inprocess", duration_s=0.002, overrides=changes)["gamma_rad"][1]

    assert stepped("lift", learned.vehicle) == pytest.approx(stepped("lift", DEFAULT_VEHICLE), rel=0.02)
    with pytest.raises(hil.InputError, match="lift is a network"):
        stepped("lift.alpha", learned.vehicle)


def test_a_frozen_network_does_not_change(learned, flight):
    extended = hil.identify([flight], out="c.toml", extend=learned.vehicle, freeze=["lift"])
    before, after = (load_vehicle(one.vehicle).networks for one in (learned, extended))
    assert (after.lift == before.lift, after.moment == before.moment) == (True, False)
    assert after.anchors[:200] == before.anchors


def test_a_table_of_drag_corrects_the_split_of_a_model_being_extended(learned, flight):
    points = records.load([flight], 0.5)[0].points[::20]
    drag = Dynamics(load_vehicle(DEFAULT_VEHICLE), 0.5).coefficients_at(points)[:, COEFFICIENTS.index("drag")]
    table = np.column_stack([points[:, [records.SIGNALS.index(name) for name in INPUTS]], drag])
    np.savetxt("drag.csv", table, delimiter=",", header=",".join([*INPUTS, "drag"]), comments="")
    extended = hil.identify([flight], out="d.toml", extend=learned.vehicle, tables={"drag": "drag.csv"})
    assert extended.figures["fit_rms"] < 1.1
    before = assess.against_truth(load_vehicle(learned.vehicle), load_vehicle(DEFAULT_VEHICLE), points)
    after = assess.against_truth(load_vehicle(extended.vehicle), load_vehicle(DEFAULT_VEHICLE), points)
    assert after["thrust"].error() < before["thrust"].error() / 2
    assert after["net axial force"].error() < 1.2 * before["net axial force"].error()


def test_a_model_that_cannot_explain_the_records_fails(command, flight):
    hil.open_run(flight).export("flight.parquet")
    table = np.column_stack([np.linspace(0, 0.06, 20), np.linspace(0, 0.06, 20) * -5])
    np.savetxt("lift.csv", table, delimiter=",", header="alpha_rad,lift", comments="")
    done = command("hil", "identify", "flight.parquet", "--table", "lift=lift.csv")
    assert (done.returncode, "does not explain the records" in done.stderr) == (1, True)
    assert "lift table has no column for elevator_rad" in done.stdout
    assert "beyond the lift table" not in done.stdout


def test_a_table_says_where_it_is_extrapolated():
    np.savetxt(
        "lift.csv", np.linspace([0, 0], [1.1, 0.1], 9), delimiter=",", header="alpha_deg,lift", comments=""
    )
    fitted = tunnel.fit("lift", Path("lift.csv"), np.full((1, len(INPUTS)), 0.03), np.random.default_rng(0))
    assert "beyond the lift table in alpha_rad" in fitted.caveats[-1]


def test_a_second_table_for_one_network_is_refused(command):
    done = command("hil", "identify", "flight.csv", "--table", "lift=a.csv", "--table", "lift=b.csv")
    assert (done.returncode, "takes one table" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "save",
    [
        lambda lines: "\ufeff" + "\r\n".join(lines) + "\r\n",
        lambda lines: "\n".join(lines).replace(",", ";"),
        lambda lines: "\n".join(["Flight 12", *lines]).replace(",", ";").replace(".", ","),
        lambda lines: "\n".join([lines[0].upper(), *lines[1:]]).replace(",", "\t"),
        lambda lines: "\n".join(["", *lines[:9], "", "," * lines[0].count(","), *lines[9:], ""]),
        lambda lines: "\n".join(lines).replace(",", ", "),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(lines, save):
    Path("clean.csv").write_text("\n".join(lines))
    Path("saved.CSV").write_bytes(save(lines).encode())
    clean, saved = records.load([Path("clean.csv"), Path("saved.CSV")], 0.5)
    assert np.array_equal(clean.points, saved.points)


def with_cell(lines, column, text):
    cells = lines[1500].split(",")
    cells[lines[0].split(",").index(column)] = text
    return [*lines[:1500], ",".join(cells), *lines[1501:]]


def with_column(lines, column, text):
    index, rows = lines[0].split(",").index(column), (line.split(",") for line in lines[1:])
    return [lines[0], *(",".join([*row[:index], text, *row[index + 1 :]]) for row in rows)]


def test_time_may_count_from_the_epoch(lines):
    rows = (line.partition(",") for line in lines[1:])
    Path("a.csv").write_text("\n".join(lines))
    Path("b.csv").write_text("\n".join([lines[0], *(f"{float(t) + 1.8e9},{rest}" for t, _, rest in rows)]))
    plain, late = (one.points[:500] for one in records.load([Path("a.csv"), Path("b.csv")], 0.5))
    assert late == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lines: lines[:1] + lines[1::20], "50 Hz"),
        (lambda lines: lines[:900], "at least 2 s"),
        (lambda lines: [lines[0].replace(",phi,", ",throttle,"), *lines[1:]], "missing columns: phi"),
        (lambda lines: [lines[0].replace("phi_cmd", "PHI"), *lines[1:]], "more than one column is named phi"),
        (lambda lines: lines[1:], "no header row names the columns"),
        (lambda lines: with_cell(lines, "phi", '"0,26"'), "column phi.*0,26"),
        (lambda lines: with_column(lines, "elevator_rad", "6.4"), "elevator_rad is outside.*units"),
        (lambda lines: with_column(lines, "phi", "26"), "phi is outside.*units"),
        (lambda lines: [lines[0], "ms,-,ft/s", *lines[1:]], "column time_s: its units row says ms"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(lines, spoil, cause):
    Path("bad.csv").write_text("\n".join(spoil(lines)))
    with pytest.raises(hil.InputError, match=f"bad.csv: .*{cause}"):
        hil.identify(["bad.csv"], out="never.toml")
    assert not Path("never.toml").exists()


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        (None, {"commands": [{"velocity_ft_s": 8820, "altitude_ft": 86_000}]}, "too little excitation"),
        ("multisine", {"faults": [{"kind": "turbulence", "sigma_ft_s": 1}]}, "turbulence"),
    ],
)
def test_a_flight_that_cannot_teach_is_refused(tmp_path, kind, changes, cause):
    with pytest.raises(hil.InputError, match=cause):
        hil.identify([fly(tmp_path, kind, 7820, 85_000, 30, **changes)], out="never.toml")


@pytest.mark.parametrize(
    ("fuel", "factors", "cause"),
    [
        (1.0, {}, "suggests a fuel level of 1.00, not 0.5"),
        (0.4, {}, "suggests a fuel level of 0.40"),
        (0.5, {"velocity_ft_s": 0.3048, "altitude_ft": 0.3048}, "in feet"),
        (0.5, {"eta1": 0, "eta1_rate": 0}, "mode columns"),
    ],
)
def test_what_the_networks_would_absorb_is_caught_by_the_first_mode(tmp_path, fuel, factors, cause):
    run = hil.open_run(fly(tmp_path, "multisine", 7820, 85_000, 4, fuel=fuel))
    names = ["time_s", *records.SIGNALS[:-1]]
    table = np.column_stack([run[name] * factors.get(name, 1) for name in names])
    np.savetxt("flight.csv", table, delimiter=",", header=",".join(names), comments="")
    with pytest.raises(hil.InputError, match=cause):
        hil.identify(["flight.csv"], out="never.toml")
