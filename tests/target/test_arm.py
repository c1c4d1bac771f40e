import os
import subprocess
import tarfile
from pathlib import Path

import pytest

import hil
from tests.conftest import ROOT
from tests.support.own_laws import c_law, fmu_files, pack
from tests.support.peers import read_until

pytestmark = pytest.mark.slow

ARM = ROOT / "build/arm64"
ELF_AARCH64 = 183


@pytest.fixture
def unpacked(bundles):
    with tarfile.open(bundles("aarch64")) as archive:
        archive.extractall("bundle", filter="tar")
    return Path("bundle")


def test_the_bundle_holds_only_what_the_controller_needs(unpacked, bundles):
    subprocess.run(["sha256sum", "--quiet", "--strict", "-c", "SHA256SUMS"], cwd=unpacked, check=True)
    packages = {path.name for path in (unpacked / "lib").iterdir() if "." not in path.name}
    assert packages == {"fcs", "msgspec", "zmq"}
    assert {path.name for path in (unpacked / "keys").iterdir()} == {"controller.key_secret", "plant.key"}
    assert {path.read_bytes()[18] for path in unpacked.rglob("*.so*")} == {ELF_AARCH64}
    assert bundles("aarch64").stat().st_mode & 0o077 == 0


def test_systemd_accepts_the_unit(unpacked):
    Path("fcs@nobody.service").write_text((unpacked / "fcs@.service").read_text())
    checked = subprocess.run(
        ["systemd-analyze", "verify", "./fcs@nobody.service"], capture_output=True, text=True
    )
    complaints = [
        line for line in checked.stderr.splitlines() if "fcs@" in line and "nobody configured" not in line
    ]
    assert (checked.returncode, complaints) == (0, [])


def test_arm_flies_the_manoeuvre_bit_for_bit(unpacked, bundles, start):
    patient = ["--set", "link.answer_timeout_s=60", "--set", "record.every=1000"]
    plant = start(
        "plant-server",
        "--bind",
        "ipc://link",
        "--mode",
        "lockstep",
        "--keys",
        bundles.keys,
        "--out",
        "run",
        *patient,
    )
    emulated = os.environ | {"FCS_PYTHON": f"qemu-aarch64 -L {ARM} {ARM}/usr/bin/python3"}
    options = ["--connect", "ipc://link", "--config", unpacked / "fcs.toml", "--keys", unpacked / "keys"]
    subprocess.run([unpacked / "fcs", *options], env=emulated, check=True, timeout=900)
    assert plant.wait(10) == 0
    native = hil.run(mode="inprocess", overrides={"controller.k_velocity": 3.125, "record.every": 1000})
    assert hil.open_run("run").summary["ticks"] == 300_000
    assert hil.open_run("run").summary["trajectory_sha256"] == native.summary["trajectory_sha256"]


@pytest.mark.parametrize("kind", ["c", "fmu", "dnn-kalman"])
def test_a_law_is_cross_compiled_and_flies_bit_for_bit(command, start, kind):
    law = c_law("mine") if kind == "c" else pack("law.fmu", fmu_files(".", 3))
    file, law = Path(law), kind if kind == "dnn-kalman" else law
    before, setting = file.read_bytes(), "--set=controller.k_altitude=0.25"
    cache = os.environ | {"XDG_CACHE_HOME": str(Path("cache").absolute())}
    made = command("hil", "bundle", "--python=3.11", f"--law={law}", setting, "--out=b.tar.gz", env=cache)
    assert made.returncode == 0, made.stderr
    assert file.read_bytes() == before
    with tarfile.open("b.tar.gz") as archive:
        archive.extractall("bundle", filter="tar")
    patient = ["--set=link.answer_timeout_s=60", "--duration=20", "--keys=keys"]
    link = ["--bind=tcp://127.0.0.1:*", "--set=link.frames=datagram"]
    plant = start("plant-server", *link, "--mode=lockstep", "--out=run", *patient)
    endpoint = read_until(plant.stderr, "listening").split()[-1]
    emulated = os.environ | {"FCS_PYTHON": f"qemu-aarch64 -L {ARM} {ARM}/usr/bin/python3"}
    options = [f"--connect={endpoint}", "--config=bundle/fcs.toml", "--keys=bundle/keys"]
    subprocess.run(["bundle/fcs", *options], env=emulated, check=True, timeout=300)
    assert plant.wait(10) == 0
    native = hil.run(mode="inprocess", duration_s=20, law=law, overrides={"controller.k_altitude": 0.25})
    assert hil.open_run("run").summary["trajectory_sha256"] == native.summary["trajectory_sha256"]
    signal = next(name for name in native.columns if name.startswith("law_"))
    assert hil.open_run("run")[signal].tolist() == native[signal].tolist()
