"""Logs as people really have them give a right model, or a named cause."""

import re
from pathlib import Path

import numpy as np
import pytest

import hil
from fcs.signals import INPUTS, STATES
from hil.identification import assess, job, records
from hil.identification.units import read_mapping
from plant_server.vehicle.spec import DEFAULT_VEHICLE, load_vehicle
from plant_server.world.faults import STANDARD_NOISE
from tests.support import logs
from tests.support.identification import fly

NAVIGATION, ALPHA, Q = STATES[:3], STATES[3:4], STATES[4:5]


@pytest.fixture(scope="module")
def log():
    return logs.flown()


def saved(table, name="log.csv", **options):
    table.to_csv(name, index=False, **options)
    return Path(name)


def checked(path, mapping=None, fuel=None):
    """The stretches, as training would get them."""
    return job._checked([path], [], None, fuel, read_mapping(mapping))[1]


def learn(*paths, **options):
    return hil.identify(paths, out="learned.toml", force=True, **{"truth": "fahv"} | options)


def worst_slope(result):
    true = result.figures["truth"]["slopes"]
    return max(abs(slope["value"] / true[name] - 1) for name, slope in result.figures["slopes"].items())


SAME = {
    "time in whole ms": lambda log: saved(log.assign(time_s=log.time_s.round(3))),
    "a repeated row": lambda log: saved(log.iloc[[*range(500), *range(499, len(log))]]),
    "spaces": lambda log: saved(log, "log.txt", sep=" "),
    "degrees by name": lambda log: saved(
        logs.changed(log, ALPHA, np.degrees).rename(columns={"alpha_rad": "Alpha_deg"})
    ),
}


@pytest.mark.parametrize("save", SAME.values(), ids=SAME)
def test_how_it_was_written_does_not_matter(log, save):
    (clean,), (other,) = checked(saved(log, "clean.csv")), checked(save(log))
    assert np.abs((other.points[:3900] - clean.points[:3900])[:, :5] / clean.sigma).max() < 0.05


@pytest.mark.parametrize(
    "edit",
    [
        lambda head, body: f"{head}\ns,ft/s,rad,ft,rad,rad/s,1,1/s,1,1/s,1,1/s,1,rad,1\n{body}",
        lambda head, body: f"# flight 7\n# {head}\n{body}",
        lambda head, body: f"{head}\n{body}{body[:40]}",
        lambda head, body: f"{head}\n" + body.replace("\n", ",\n"),
        lambda head, body: f"{head},\n{body}",
        lambda head, body: f"{head}\n{body}".replace("\n", ",,\r\n"),
        lambda head, body: f"  {head}\n  {body}".replace(",", "   "),
    ],
)
def test_a_units_row_a_comment_a_cut_line_and_padding_do_not_matter(log, edit):
    Path("other.txt").write_text(edit(*saved(log).read_text().split("\n", 1)))
    assert np.array_equal(checked(Path("other.txt"))[0].points, checked(Path("log.csv"))[0].points)


def test_a_mapping_gives_names_and_units(log):
    metric = logs.changed(log, ["velocity_ft_s", "altitude_ft"], lambda feet: 0.3048 * feet)
    metric = metric.assign(time_s=1000 * log.time_s).rename(
        columns={"velocity_ft_s": "Vt", "phi": "Throttle"}
    )
    Path("map.toml").write_text(
        'time_s.unit = "ms"\naltitude_ft.unit = "m"\nphi = "Throttle"\n'
        'velocity_ft_s = { column = "Vt", unit = "m/s" }'
    )
    (ours,), (clean,) = checked(saved(metric), Path("map.toml")), checked(saved(log, "clean.csv"))
    assert ours.points[:3900] == pytest.approx(clean.points[:3900], abs=1e-6)
    for mapping, cause in [
        ({"speed": "Vt"}, "speed: it is not a signal"),
        ({"phi": "Throtle"}, "no column Throtle; did you mean throttle"),
        ({"alpha_rad": {"unit": "m"}}, "alpha_rad.unit: expected one of rad, deg"),
    ]:
        with pytest.raises(hil.InputError, match=cause):
            checked(Path("log.csv"), mapping)


def test_a_log_is_split_where_it_is_broken_and_says_so(log):
    broken = log.drop(range(3000, 3200))
    broken.loc[5990:6000, "eta1"], broken.loc[6100, "phi"] = np.nan, 99
    stretches = checked(saved(broken))
    assert [round(len(one.points) * records.DT_S, 1) for one in stretches] == [7.5, 7.0, 5.0]
    (note,) = stretches[0].notes
    assert all(part in note for part in ("eta1 is empty", "phi has a spike", "a gap follows", "left out: 12"))


@pytest.mark.parametrize(
    ("spoil", "name", "said"),
    [
        (
            lambda log: log.assign(alpha_rad=log.alpha_rad + 0.004),
            "alpha_rad",
            "alpha_rad has a bias of 0.004",
        ),
        (
            lambda log: log.assign(gamma_rad=log.gamma_rad - 0.001),
            "gamma_rad",
            "gamma_rad has a bias of -0.001",
        ),
        (lambda log: logs.changed(log, Q, lambda q: q + 0.002), Q[0], "pitch_rate_rad_s has a bias of 0.002"),
        (lambda log: logs.late(log, Q, 8), Q[0], "pitch_rate_rad_s is 20"),
        (lambda log: logs.late(log, ALPHA, 6), "alpha_rad", "alpha_rad is 15"),
        (lambda log: logs.late(log, INPUTS, 10), "elevator_rad", "elevator_rad is 25"),
        (lambda log: logs.late(log, INPUTS, 16), "elevator_rad", "elevator_rad is 40"),
        (lambda log: logs.late(log, ALPHA + Q, 18), "alpha_rad", "alpha_rad is 45"),
        (lambda log: logs.late(log, STATES[5:], 8), "eta1", "every mode is 20"),
        (lambda log: logs.late(log, ["phi"], 8), "phi", "phi is 2"),
        (lambda log: logs.late(log, NAVIGATION, 60), "velocity_ft_s", "velocity_ft_s is 150"),
        (lambda log: logs.late(log, NAVIGATION, 40), "gamma_rad", "gamma_rad is 100"),
        (
            lambda log: logs.held(log, INPUTS, 100),
            "elevator_rad",
            "elevator_rad is held between samples at 100 Hz",
        ),
        (
            lambda log: logs.sparse(log, INPUTS, 80),
            "elevator_rad",
            "elevator_rad is held between samples at 80 Hz",
        ),
        (
            lambda log: logs.interpolated(log, INPUTS, 50),
            "elevator_rad",
            "interpolated between samples at 50 Hz",
        ),
    ],
)
def test_a_bias_a_lag_and_a_lower_rate_are_found_and_undone(log, spoil, name, said):
    spoilt = spoil(log)
    (ours,), (clean,) = checked(saved(spoilt)), checked(saved(log.loc[spoilt.index], "clean.csv"))
    assert any(
        said in re.sub(r"\d+\.\d(?= ms)", lambda ms: str(round(float(ms[0]))), note) for note in ours.notes
    )
    found, wanted = (records.column(one.points, name)[:3900] for one in (ours, clean))
    assert np.sqrt(np.mean((found - wanted) ** 2)) < 0.06 * wanted.std() and not clean.notes


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda log: logs.interpolated(log, INPUTS, 10),
            "phi is interpolated between samples at 10 Hz, which is too slow",
        ),
        (lambda log: logs.held(log, Q, 20), "pitch_rate_rad_s is held between samples at 20 Hz"),
        (
            lambda log: log.assign(velocity_ft_s=1.09728 * log.velocity_ft_s),
            "velocity_ft_s seems to be in km/h",
        ),
        (
            lambda log: log.assign(velocity_ft_s=0.592484 * log.velocity_ft_s),
            "velocity_ft_s seems to be in kt",
        ),
        (lambda log: logs.changed(log, Q, np.degrees), "pitch_rate_rad_s seems to be in deg/s"),
        (lambda log: logs.changed(log, ["gamma_rad"], np.degrees), "gamma_rad seems to be in deg"),
        (lambda log: logs.changed(log, Q, np.negative), "as pitch_rate_rad_s says, but -1 times"),
        (
            lambda log: log.assign(eta2=log.eta2.where(log.time_s < 12, 1.0)),
            "eta2 is stuck while eta2_rate moves",
        ),
        (lambda log: log.assign(eta3_rate=2 * log.eta3_rate), "eta3 changes 0.5.* as fast as eta3_rate says"),
        (
            lambda log: log.assign(gamma_rad=1.11 * log.gamma_rad),
            "as velocity_ft_s and gamma_rad say, but 0.9",
        ),
        (lambda log: log.assign(velocity_ft_s=log.velocity_ft_s * 15 / 22), "seems to be in mph"),
        (lambda log: logs.late(log, NAVIGATION, 160), "velocity_ft_s seems to be 400.0 ms late"),
        (lambda log: log.assign(time_s=log.time_s - 0.004 * (log.index % 100 == 7)), "time_s goes back"),
        (lambda log: log.assign(velocity_ft_s=7820), "velocity_ft_s never changes"),
        (lambda log: log.assign(fuel=0.9), "suggests a fuel level of 0.50, not 0.9; check the column fuel"),
    ],
)
def test_what_cannot_be_undone_is_refused_by_column(log, spoil, cause):
    with pytest.raises(hil.InputError, match=f"log.csv: .*{cause}"):
        checked(saved(spoil(log)))


def test_lost_rows_are_bridged(log):
    (ours,), (clean,) = checked(saved(log.drop(range(700, 8000, 700)))), checked(saved(log, "clean.csv"))
    assert np.abs(records.column(ours.points[:3900] - clean.points[:3900], "elevator_rad")).max() < 1e-3


def test_the_export_of_a_run_with_a_changed_vehicle_is_refused_like_the_run():
    weak = {"kind": "actuator_effectiveness", "actuator": "phi", "loss": 0.2}
    hil.run(mode="inprocess", duration_s=3, overrides={"faults": [weak]}).export("weak.parquet")
    with pytest.raises(hil.InputError, match="its faults change the vehicle"):
        checked(Path("weak.parquet"))


def test_a_given_fuel_level_is_checked_and_never_ignored(log):
    with pytest.raises(hil.InputError, match=r"suggests a fuel level of 1\.00, not 0\.5"):
        checked(saved(logs.flown(5, fuel=1.0).drop(columns="fuel")), fuel=0.5)
    with pytest.raises(hil.InputError, match="fuel: it would be ignored"):
        checked(saved(log), fuel=0.7)


def test_a_rigid_vehicles_fuel_level_is_never_guessed(log):
    rigid = load_vehicle(Path("parker"))
    Path("burning.toml").write_text(
        DEFAULT_VEHICLE.with_stem("parker").read_text().replace("[300, 300]", "[200, 400]")
    )
    path = saved(log.drop(columns="fuel").assign(**dict.fromkeys(STATES[5:], 0.0)))
    job._checked([path], [], rigid, None, {})
    job._checked([path], [], load_vehicle(Path("burning.toml")), 0.3, {})
    with pytest.raises(hil.InputError, match="give the level with --fuel"):
        job._checked([path], [], load_vehicle(Path("burning.toml")), None, {})


@pytest.mark.slow
def test_over_many_draws_of_the_noise_the_errors_are_those_of_a_clean_log_that_holds_as_much():
    """At 50 Hz a column has an eighth of the samples, which is like sqrt(8) times the noise."""

    def errors(table):
        found = learn(saved(table)).figures["truth"]["errors"]
        return [found[name] for name in ("lift", "total moment", "net axial force")]

    def draw(seed):
        log, chance = logs.flown(seed=seed), np.random.default_rng(seed)
        more = {
            name: log[name] + chance.normal(0, 7**0.5 * sigma, len(log))
            for name, sigma in zip(NAVIGATION, STANDARD_NOISE, strict=False)
        }
        kinds = logs.filtered(log, STATES + INPUTS, 40), logs.interpolated(log, NAVIGATION, 50)
        return list(map(errors, (log, *kinds, log.assign(**more))))

    clean, filtered, slow, noisier = np.mean([draw(seed) for seed in range(16)], axis=0)
    print(100 * np.array([clean, filtered, slow, noisier]).round(5))
    assert all(filtered < 1.3 * clean) and all(slow < 1.3 * noisier) and all(slow < 2 * clean)


def test_the_noise_of_a_slow_speed_is_not_learnt_as_drag_of_the_modes():
    result = learn(saved(logs.interpolated(logs.flown(seed=3), NAVIGATION, 50)))
    assert result.figures["truth"]["errors"]["net axial force"] < 0.06


def test_a_run_knows_its_vehicle_its_fuel_and_its_broken_sensors_and_so_do_its_exports():
    text = DEFAULT_VEHICLE.read_text().replace(
        "[93.57, 126.1, 147.9, 169.6, 202.2]", "[120, 160, 190, 220, 260]"
    )
    Path("heavy.toml").write_text(text)
    broken = [
        {"kind": "sensor_stuck", "signal": "eta2"},
        {"kind": "sensor_bias", "signal": "alpha_rad", "bias": 0.003},
    ]
    folder = fly(
        ".",
        "multisine",
        7820,
        85_000,
        15,
        vehicle="heavy.toml",
        fuel=0.7,
        faults=[{"kind": "standard_noise"}, *broken],
    )
    result = learn(folder, truth="heavy.toml")
    assert result.fits and worst_slope(result) < 0.05 and result.figures["truth"]["errors"]["lift"] < 0.05
    assert "the sensor of eta2 has a fault other than noise" in result.report.read_text()
    for export in map(Path, ("flight.mat", "flight.parquet")):
        hil.open_run(folder).export(export)
        given, (stretch,), _ = job._checked([export], [], None, None, {})
        assert given == load_vehicle(Path("heavy.toml")) and np.array_equal(
            stretch.points, checked(folder)[0].points
        )
    with pytest.raises(hil.InputError, match=r"fuel\.mass_slug: it flew another vehicle than the given"):
        learn(folder, vehicle="fahv")


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil",
    [lambda log: logs.filtered(log, STATES + INPUTS, 40), lambda log: logs.interpolated(log, NAVIGATION, 50)],
)
def test_filtered_and_slow_sensors_give_a_trusted_model_whose_slopes_are_as_sure_as_it_says(log, spoil):
    result = learn(saved(spoil(log)))
    assert (
        result.fits and 0.8 < result.figures["fit_rms"] < 1.2 and 0.8 < result.figures["held_out_rms"] < 1.2
    )
    for name, slope in result.figures["slopes"].items():
        true = result.figures["truth"]["slopes"][name]
        assert abs(slope["value"] - true) < 3 * slope["sigma"] + 0.002 * abs(true)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda log: log[:1700], "the slope of lift by alpha_rad is"),
        pytest.param(lambda log: logs.noisy(log, INPUTS, 0.1), "held out", marks=pytest.mark.slow),
    ],
)
def test_a_model_that_cannot_be_trusted_fails(log, spoil, reason, command):
    done = command("hil", "identify", saved(spoil(log)))
    assert done.returncode == 1 and reason in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("seed", [54, 58, 61])
def test_where_alpha_moves_little_beside_its_noise_the_slopes_are_still_as_sure_as_it_says(seed):
    result = learn(saved(logs.flown(35, seed=seed, excitation=[{"kind": "random_steps"}])))
    for name, slope in result.figures["slopes"].items():
        true = result.figures["truth"]["slopes"][name]
        assert abs(slope["value"] - true) < min(3 * slope["sigma"], 0.1 * abs(true))


def test_a_table_may_be_in_degrees_and_no_column_is_passed_over(log):
    points = checked(saved(log))[0].points[::10]
    names = ["alpha_rad", "elevator_rad", "eta1", "eta2", "eta3"]
    table = log[:0][[]].assign(**{name: records.column(points, name) for name in names})
    table = table.assign(
        drag=assess.coefficients(load_vehicle(), points)["drag"],
        elevator_deg=np.degrees(table.pop("elevator_rad")),
    )
    assert learn("log.csv", tables={"drag": saved(table, "drag.csv")}).figures["tables"]["drag"] < 0.01
    with pytest.raises(hil.InputError, match="column mach: it is neither an input"):
        learn("log.csv", tables={"drag": saved(table.assign(mach=8), "drag.csv")})


def test_too_long_a_log_is_refused_from_its_first_rows(log):
    text = saved(log).read_text()
    with Path("log.csv").open("w") as file:
        file.write(text + text.partition("\n")[2])
        file.truncate(200 * len(text))  # a hole, which could not be read as rows
    with pytest.raises(hil.InputError, match=r"about [34],\d+ s, and the limit is 1,200 s"):
        checked(Path("log.csv"))
