import os
import subprocess
import tarfile
from pathlib import Path

import pytest

import hil
from tests.conftest import ROOT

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
