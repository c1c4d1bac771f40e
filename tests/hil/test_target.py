"""What needs no board. The rest is under `make test-target`."""

import json
import platform
import socket
from pathlib import Path

import pytest
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.link import tcp
from fcs.realtime.probe import Facts
from hil.bench import cases, doctor
from hil.flying.prepare import prepare
from hil.flying.starters import Local
from hil.target import bundle, python_law
from hil.target.remote import OnTarget
from hil.target.ssh import Target

HEALTHY = Facts(
    "cpu", 4, None, "6.12", "#1 SMP PREEMPT_RT", [], 98, -1, 0.05, ["performance"], "3", 20.0, 40.0
)


@pytest.mark.parametrize(
    ("change", "check", "fix"),
    [
        ({"kernel_build": "#1 SMP PREEMPT"}, "kernel preemption", "PREEMPT_RT"),
        ({"refused": ["priority"]}, "real-time priority", "rtprio"),
        ({"refused": ["lock_memory"]}, "locked memory", "memlock"),
        ({"throttled_share": 0.2}, "real-time throttling", "sched_rt_runtime_us"),
        ({"governors": ["ondemand", "performance"]}, "CPU governor", "scaling_governor"),
        ({"cpu_quota": 1.0}, "cores", "two whole cores"),
        ({"isolated": ""}, "isolated cores", "isolcpus"),
        ({"timer_p99_us": 400.0}, "timer latency", "busy programs"),
    ],
)
def test_each_shortfall_gets_its_own_fix(change, check, fix):
    (finding,) = [finding for finding in doctor.examine(replace(HEALTHY, **change)) if finding.fix]
    assert (finding.check, fix in finding.fix) == (check, True)


def test_doctor_examines_this_machine(command):
    done = command("hil", "doctor", "--duration", 0.05, "--json", "--strict")
    report = json.loads(done.stdout)
    assert done.returncode == any(finding["fix"] for finding in report["findings"])
    assert 0 < report["facts"]["timer_p99_us"] <= report["facts"]["timer_max_us"]
    assert "round trip p50" in report["findings"][-1]["found"]


@pytest.mark.parametrize(("p999_us", "ticks"), [(700, None), (900, 2), (4000, 5), (50_000, None)])
def test_a_slow_network_gets_the_delay_that_covers_it(p999_us, ticks):
    figures = {"round_trip_us": {"p999": p999_us}}
    assert (
        cases.delay_needed(cases.Measured(cases.Condition("target"), 1, True, 0, 0, 0, figures, None, {}, {}))
        == ticks
    )


def test_only_the_links_own_connection_is_tuned():
    def thin(connection):
        return connection.getsockopt(socket.IPPROTO_TCP, tcp.TCP_THIN_LINEAR_TIMEOUTS)

    with (
        socket.create_server(("127.0.0.1", 0)) as plant,
        socket.create_server(("127.0.0.1", 0)) as other,
        socket.create_connection(plant.getsockname()) as link,
        socket.create_connection(other.getsockname()) as bystander,
    ):
        tcp.shorten_retransmit_timeout(f"tcp://127.0.0.1:{plant.getsockname()[1]}")
        assert (thin(link), thin(bystander)) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bundle", "--arch", "armv7l"], "64-bit"),
        (["bundle", "--python", "3.9"], "from 3.11 on"),
        (["bundle", "--connect", "udp://plant"], "expected tcp://"),
        (["bundle", "--arch", "ARCH"], "install the package gcc-"),
        (["deploy", "--", "-oProxyCommand=touch"], "expected USER@HOST"),
        (["deploy", "pi@board; touch x"], "expected USER@HOST"),
        (["deploy", "pi@board", "notes.txt"], "not a whole bundle"),
        (["deploy", "pi@board"], "openssh-client"),
        (["run", "--target", "pi@board", "--external"], "only one of"),
    ],
)
def test_bad_input_and_missing_tools_are_named(command, monkeypatch, arguments, cause):
    monkeypatch.setenv("PATH", "")  # no compiler, and no ssh to dial with
    monkeypatch.delenv("HIL_SSH", raising=False)
    Path("notes.txt").write_text("notes")
    foreign = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    done = command("hil", *(word.replace("ARCH", foreign) for word in arguments))
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert [path.name for path in Path().iterdir()] == ["notes.txt"]


def test_a_target_takes_an_endpoint_beyond_loopback_with_its_own_keys(monkeypatch):
    deployed = {"release": "r", "config": prepare(None, {}).config_text(), "ssh": "192.0.2.1 1 192.0.2.2 22"}
    monkeypatch.setattr(Target, "ask", lambda *_: json.dumps(deployed))
    starter, elsewhere = OnTarget("pi@board"), {"link.endpoint": "tcp://192.0.2.9:5555"}
    setup = prepare(None, elsewhere, None, starter.defaults)
    assert starter.address(setup, Path()) == ("tcp://192.0.2.9:5555", Path("keys"))
    with pytest.raises(InputError, match="CURVE"):
        Local().address(prepare(None, elsewhere), Path())
    with pytest.raises(InputError, match="cannot reach"):
        starter.address(prepare(None, {"link.endpoint": "ipc://link"}, None, starter.defaults), Path())


def test_an_included_folder_brings_no_secret_key_and_replaces_nothing():
    Path("mine/keys").mkdir(parents=True)
    Path("mine/keys/plant.key_secret").touch()
    Path("mine/law.py").touch()
    bundle._include([Path("mine")], Path("lib"))
    assert [path.name for path in Path("lib").rglob("*.*")] == ["law.py"]
    Path("law.py").touch()
    with pytest.raises(InputError, match="a module of that name"):
        bundle._include([Path("law.py"), Path("mine/law.py")], Path("other"))


def bundled_modules(law_text):
    Path("gains").mkdir()
    Path("gains/table.py").write_text("K = 1")
    Path("piloting.py").write_text(law_text)
    Path("lib/fcs").mkdir(parents=True)
    Path("piloting.json").touch()
    bundle._include([Path("piloting.json")], Path("lib"))
    python_law.add_modules("piloting:Law", Path("lib"))
    return {str(path.relative_to("lib")) for path in Path("lib").rglob("*.py")}


def test_a_python_laws_own_modules_are_bundled_and_optional_imports_are_let_be():
    text = """
import math, fcs.laws.interface
from gains import table
if TYPE_CHECKING:
    import scipy
try:
    import numba
except ImportError:
    from . import numba
else:
    import numba.core
with suppress(ImportError):
    import numpy
if sys.version_info < (3, 11):
    import tomli
def main():
    import hil
if __name__ == "__main__":
    import pandas
"""
    assert bundled_modules(text) == {"piloting.py", "gains/table.py"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import numpy as np", r"piloting.py: it imports numpy, .* add --require numpy$"),
        ("if not TYPE_CHECKING:\n    import numpy", "--require numpy"),
        ("try:\n    import numpy\nexcept ImportError:\n    raise RuntimeError", "--require numpy"),
        ("def step(:", "piloting.py: invalid syntax"),
        ("def step():\n    from scipy.linalg import expm", "--require scipy"),
        ("import plant_server", "only fcs runs on a target"),
        ("try:\n    import nowhere\nexcept KeyError:\n    pass", "imports nowhere"),
    ],
)
def test_an_import_that_the_target_could_not_make_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        bundled_modules(text)
