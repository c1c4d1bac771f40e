"""Bad input exits with status 2 and names the file, key and cause, before anything starts."""

from pathlib import Path

import pytest

from plant_server.vehicle.spec import DEFAULT_VEHICLE
from tests.support.terminal import hil_command


def assert_refused(capsys, arguments, *words):
    before = set(Path().iterdir())
    done = hil_command(capsys, *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert [word for word in words if word not in done.stderr] == [], done.stderr
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("duraton_s = 3", "duraton_s: unknown key; did you mean duration_s?"),
        ("[start]\naltitude = 3", "start.altitude: unknown key; did you mean altitude_ft?"),
        ("[start]\nfuel = 0.3", "start.fuel: unknown key; it belongs elsewhere"),
        ("fuel = '0.5'", "fuel: Expected `float`, got `str`"),
        ("fuel = true", "fuel: Expected `float`, got `bool`"),
        ("fuel = 50", "fuel: Expected `float` <= 1"),
        ("duration_s = nan", "duration_s: Expected"),
        ("duration_s = 1e-9", "duration_s: 1e-09 s is less than a tick"),
        ("rate_hz = 0", "rate_hz: Expected"),
        ("limits.altitude_peak_ft = nan", "limits.altitude_peak_ft: Expected"),
        ("version = 2", "version: Invalid enum value 2"),
        ("seed = 1\nfuel = 0,5", "(at line 2, column 9) 'fuel = 0,5'"),
        ("fuel =\xa00.5", r"'fuel =\xa00.5'"),
        ("fuel = [", "not valid TOML"),
        ("vehicle = 'gone.toml'", "vehicle: gone.toml: No such file"),
        ("start.velocity_ft_s = 300", "start: cannot trim at 300 ft/s and 85000 ft: velocity_ft_s"),
        ("start.altitude_ft = 134000", "start: cannot trim at 7820 ft/s and 134000 ft"),
        ("commands = [{at_s = 5}, {at_s = 1}]", "commands[1].at_s: 1 s is before"),
        (
            "link.on_silence = 'halt'",
            "link.on_silence: Invalid enum value 'halt'; expected one of continue, freeze",
        ),
        ("controller = 3", "controller: Expected `table`"),
        ("controller.law = 'DNN'", "controller.law: 'DNN' is not one of"),
        ("controller.law = 'nowhere:Law'", "controller.law: cannot import nowhere:Law"),
        ("controller.law = 'pathlib:Path'", "controller.law: pathlib:Path has no step"),
        ("controller.law = 'tests.support.inprocess:Scripted'", "missing a required argument: 'steps'"),
        ("controller.k_gama = 1", "controller.k_gama: unknown key; did you mean k_gamma?"),
        ("controller.pitch_gain = 0", "pitch_gain: it is inverted"),
        ("controller.scale = [1, 2]", "controller.scale: Expected `array` of length >= 11"),
        (
            "faults = [{kind = 'link_dorp'}]",
            "faults[0].kind: Invalid value 'link_dorp'; did you mean link_drop?",
        ),
        ("faults = [{kind = 'link_loss'}]", "faults[0]: Object missing required field `probability`"),
        ("faults = [{kind = 'link_loss', probability = 5}]", "faults[0].probability: Expected `float` <= 1"),
        ("faults = [{kind = 'sensor_stuck', signal = 'alpha'}]", "did you mean alpha_rad?"),
        ("faults = [{kind = 'coefficient_step', coefficient = 'lfit'}]", "did you mean lift?"),
        ("faults = [{kind = 'actuator_rate_limit', actuator = 'phi', rate_deg_s = 1}]", "takes rate_per_s"),
    ],
)
def test_scenario(capsys, text, message):
    Path("bad.toml").write_text(text, encoding="utf-8")
    assert_refused(capsys, ["run", "bad.toml"], "hil: bad.toml: ", message)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("area_ft2 = 17.0", "area_ft2 = -17.0", "craft.toml: geometry.area_ft2: Expected `float` > 0"),
        (
            "coefficients.drag",
            "coefficients.darg",
            "craft.toml: coefficients.darg: unknown key; did you mean drag?",
        ),
        ("93.57, ", "", "craft.toml: fuel: mass_slug: has 4 values for 5 levels"),
        ("0.0, 0.3, 0.5", "0.0, 0.5, 0.3", "craft.toml: fuel: level: the levels must rise"),
        ("[0.05, 1.5]", "[1.5, 0.05]", "craft.toml: actuators.phi: range: expected [low, high]"),
        ("[0.05, 1.5]", "[0.5, 1.5]", "phi = 0.260659 is outside [0.5, 1.5]"),
        ("0.0, 0.3, 0.5, 0.7", "0.6, 0.7, 0.8, 0.9", "fuel: the vehicle's table covers 0.6 to 1"),
        ("0.19904, 0.69341, -1.5839, -14.038", "", "no alpha, phi and elevator balance"),
    ],
)
def test_vehicle(capsys, old, new, message):
    Path("craft.toml").write_text(DEFAULT_VEHICLE.read_text().replace(old, new))
    assert_refused(capsys, ["run", "--set", "vehicle=craft.toml"], message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run gone.toml", "gone.toml: No such file"),
        ("run .", "Is a directory"),
        ("run --duration -1", "duration_s: Expected"),
        ("run --set fuel", "--set fuel: expected KEY=VALUE"),
        ("run --set =1", "expected a key"),
        ("run --set faults=[{", "--set faults: not valid TOML"),
        ("run --set commands[5].at_s=1", "there is no entry 5"),
        ("trim --set feul=1", "feul: unknown key; did you mean fuel?"),
        ("config --out c.toml --law pid", "controller.law: 'pid' is not one of"),
        ("init . --force", ".: not a regular file"),
        ("export . x.csv", "not a run folder"),
    ],
)
def test_arguments(capsys, arguments, message):
    assert_refused(capsys, arguments.split(), message)


def test_text_that_is_not_utf_8(capsys):
    Path("bad.toml").write_text("fuel = 0.3", encoding="utf-16")
    assert_refused(capsys, ["run", "bad.toml"], "bad.toml: not UTF-8")
