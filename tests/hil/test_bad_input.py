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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("faults = [{kind = 'link_drop', start_s = 300}]", "faults[0].start_s: 300 s leaves no tick"),
        (
            "faults = [{kind = 'link_drop', start_s = 299.9996}]",
            "faults[0].start_s: 299.9996 s leaves no tick",
        ),
        ("excitation = [{kind = 'multisine', start_s = 400}]", "excitation[0].start_s"),
        (
            "rate_hz = 100\nfaults = [{kind = 'gust', start_s = 1, duration_s = 0.01, updraught_ft_s = 30}]",
            "faults[0].duration_s: it covers one tick at 100 Hz",
        ),
        ("faults = [{kind = 'gust', duration_s = 1}]", "needs headwind_ft_s or updraught_ft_s"),
        ("faults = [{kind = 'sensor_stuck', signal = 'eta1', duration_s = 0.001}]", "needs two to act"),
        ("faults = [{kind = 'sensor_rate', signal = 'eta1', rate_hz = 2000}]", "faults[0].rate_hz"),
        (
            "faults = [{kind = 'actuator_rate_limit', actuator = 'elevator', rate_deg_s = 101}]",
            "own rate limit",
        ),
        ("fuel = 0\nfaults = [{kind = 'fuel_burn', per_s = 0.1}]", "none to burn"),
        ("faults = [{kind = 'coefficient_step', coefficient = 'lift'}]", "needs scale or add"),
        (
            "faults = [{kind = 'coefficient_step', coefficient = 'lift.alpha[3]', scale = 2}]",
            "is zero in this",
        ),
        (
            "faults = [{kind = 'link_drop', direction = 'commands', duration_s = 0.001}]",
            "before the first command",
        ),
        ("duration_s = 9\ncommands = [{at_s = 9, altitude_ft = 0}]", "commands[0].at_s: 9 s leaves no tick"),
        (
            "commands = [{altitude_ft = 1}, {altitude_ft = 2}]",
            "commands[0].altitude_ft: commands[1] replaces it",
        ),
        ("requirements = [{signal = 'phi', max = 1, start_s = 300}]", "requirements[0].start_s"),
        ("requirements = [{signal = 'phi', max = 1, duration_s = 301}]", "its window runs past the end"),
        ("faults = [{kind = 'standard_noise', start_s = 299.999}]", "no answer to it would be due"),
        ("requirements = [{signal = 'phi'}]", "requirements[0]: it sets no limit"),
        ("requirements = [{signal = 'phi', max = inf}]", "requirements[0].max"),
        ("requirements = [{signal = 'phi', min = 2, max = 1}]", "min: 2 is above max"),
        ("requirements = [{signal = 'phi', rms_max = 2, max = 1}]", "rms_max: it takes no min"),
        ("requirements = [{signal = 'phi', max = 1, settle_s = 300}]", "requirements[0].settle_s"),
        ("requirements = [{signal = 'altitude_error', max = 1}]", "did you mean altitude_error_ft?"),
        ("requirements = [{signal = 'measured_alpha_deg', max = 1}]", "without a sensor fault"),
        ("requirements = [{signal = 'round_trip_us', max = 1}]", "not measured in inprocess mode"),
        ("requirements = [{signal = 'phi', max = 1}, {signal = 'phi', min = 0}]", "'phi' is taken"),
        ("controller.law = 'lqr'\nrequirements = [{signal = 'beta_phi', max = 1}]", "lqr gives no beta_phi"),
    ],
)
def test_what_cannot_act(capsys, text, message):
    Path("bad.toml").write_text(text)
    assert_refused(capsys, ["run", "bad.toml", "--mode=inprocess"], "hil: bad.toml", message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --set dispersion.inertia=0.1", "dispersion.inertia: it would be ignored"),
        ("run --set dispersion={noise=0.1}", "dispersion.noise: it would be ignored"),
        ("run --set telemetry.rate_hz=5", "there is no telemetry.endpoint"),
        ("run --mode inprocess --strict", "realtime.strict: it would be ignored"),
        ("run --mode inprocess --set link.endpoint=ipc://x", "link.endpoint: it would be ignored"),
        ("run --mode lockstep --set link.on_silence=continue", "only in realtime mode"),
        ("run --duration 5 --set faults=[{kind='link_drop',start_s=6}]", "before the end at 5 s"),
        ("run --junit .", "only an .xml file is replaced"),
        ("campaign --set record.every=5", "record.every: it would be ignored"),
        ("campaign --set telemetry.endpoint=ipc://x", "telemetry.endpoint: it would be ignored"),
        ("campaign --set fuel=1 --set dispersion.fuel=[0]", "fuel: it would be ignored"),
        ("campaign --set dispersion.noise=0.5", "dispersion.noise: there is no noise"),
        ("campaign --set dispersion.fault_start_s=1", "there is no fault to move"),
        (
            "campaign --set faults=[{kind='link_drop',start_s=290}] --set dispersion.fault_start_s=10",
            "dispersion.fault_start_s at its most: faults[0].start_s: 300 s",
        ),
        ("campaign --workers 2 --scheduler tcp://127.0.0.1:1", "workers: it would be ignored"),
        ("campaign --runs 0", "runs: expected 1 to"),
        ("campaign --workers 0", "workers: expected 1 to"),
        ("sweep --out s", "give either keys to vary"),
        ("sweep --vary fuel=0,1 --find seed=1:2", "give either keys to vary"),
        ("sweep --vary fuel=0,2", "fuel: Expected `float` <= 1.0 (with fuel=2)"),
        ("sweep --vary fuel=0,,1", "--vary fuel: expected"),
        ("sweep --vary fuel=0 --vary fuel=1", "--vary fuel: expected once"),
        ("sweep --vary fuel=0,1 --set fuel=1", "would undo the value given for fuel"),
        ("sweep --vary rate_hz=100,200 --rate 300", "would undo the value given for rate_hz"),
        ("sweep --vary controller.law=dnn,lqr --law dnn", "would undo the value given for controller.law"),
        ("sweep --vary dispersion.inertia=0,0.1", "it would be ignored"),
        ("sweep --vary fuel=0,1 --resolution 0.1", "resolution: it would be ignored"),
        ("sweep --find fuel=0", "expected two different numbers"),
        ("sweep --find delay_ticks=1:2.5", "delay_ticks: Expected `int`"),
        ("trim --set faults=[{kind='standard_noise'}]", "faults: it would be ignored"),
        ("linearize --set controller.k_alpha=1", "controller.k_alpha: it would be ignored"),
        ("config --out c.toml --set rate_hz=100", "rate_hz: it would be ignored"),
        ("config --out c.toml --set fuel=1", "fuel: it would be ignored"),
        ("bundle --set delay_ticks=2", "delay_ticks: it would be ignored"),
        ("bench --set limits.freezes=2", "a benchmark gives no verdict"),
        ("doctor a@127.0.0.1 --target b@127.0.0.1", "give only one"),
    ],
)
def test_what_would_be_ignored_or_leave_a_folder(capsys, arguments, message):
    assert_refused(capsys, arguments.split(), message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "plant-server --bind ipc://link --set controller.k_alpha=1",
            "controller.k_alpha: it would be ignored",
        ),
        ("plant-server --bind ipc://link --set link.endpoint=ipc://x", "listens at --bind"),
        ("fcs --connect ipc://link --stay --timeout 3", "not allowed with argument --stay"),
        ("fcs --connect ipc://link --key-name mine", "--key-name: it would be ignored"),
        ("fcs --probe --law lqr", "would ignore --law"),
    ],
)
def test_what_the_two_servers_would_ignore(command, arguments, message):
    done = command(*arguments.split())
    assert done.returncode == 2 and message in done.stderr
