"""What is particular to an FMU. FMPy is the independent runner."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

import hil
from fcs.laws.own import fmu_archive
from tests.conftest import ROOT
from tests.support.own_laws import pack
from tools.peers.fmpy_loop import FmpyLaw

both = pytest.mark.parametrize("version", [2, 3])


def fly(law, mode="inprocess", duration_s=0.5, **settings):
    return hil.run(
        mode=mode,
        duration_s=duration_s,
        law=law,
        overrides={f"controller.{k}": v for k, v in settings.items()},
    )


def trajectory(law, **options):
    return fly(law, **options).summary["trajectory_sha256"]


@both
def test_it_flies_as_fmpy_steps_it(fmus, version):
    law = pack("law.fmu", fmus[version])
    assert trajectory(law) == trajectory(FmpyLaw, fmu=law) != trajectory(law, k_altitude=0.3)


@both
def test_sources_are_compiled_where_there_is_no_binary(fmus, version):
    sources = pack("sources.fmu", fmus[version], without=("binaries",))
    assert trajectory(sources) == trajectory(pack("law.fmu", fmus[version]))


def test_an_output_in_single_precision_is_a_signal(fmus):
    single = pack("single.fmu", fmus[3], ('<Float64 name="climb', '<Float32 name="climb'))
    exact = fly(pack("law.fmu", fmus[3]))["law_climb_cmd_ft_s"]
    assert fly(single)["law_climb_cmd_ft_s"].tolist() == exact.astype("f4").tolist()


def test_other_names_can_be_mapped(fmus):
    law = pack("other.fmu", fmus[2], ('"alpha_rad"', '"bus.AoA"'), ('"phi_cmd"', '"throttle"'))
    mapped = trajectory(law, names={"alpha_rad": "bus.AoA", "phi_cmd": "throttle"})
    assert mapped == trajectory(pack("law.fmu", fmus[2]))


@both
@pytest.mark.parametrize(
    ("crashes", "cause"), [(False, "its step failed, or it asked to end: gave up at 5"), (True, "SIGSEGV")]
)
def test_its_failure_ends_the_flight_with_the_cause(fmus, version, crashes, cause):
    run = fly(pack("law.fmu", fmus[version]), **{"fails.at": 5, "crashes": crashes})
    assert len(run.rows) == 5 and run.summary["reasons"][0].endswith(cause)


@pytest.mark.parametrize(
    ("version", "edit", "settings", "message"),
    [
        (2, ('"alpha_rad"', '"alpha"'), {}, "nothing feeds its input alpha; did you mean alpha_rad"),
        (2, ('"phi_cmd"', '"throttle"'), {}, "it has no output phi_cmd"),
        (2, ('unit="rad"', 'unit="deg"'), {}, "gamma_rad: its unit is deg, and the bench's is rad"),
        (
            3,
            ('<Float64 name="altitude_ft"', '<Float32 name="altitude_ft"'),
            {},
            "got an input of type Float32",
        ),
        (2, ("CoSimulation", "ModelExchange"), {}, "not for co-simulation"),
        (2, ('fmiVersion="2.0"', 'fmiVersion="1.0"'), {}, "it is FMI 1.0"),
        (2, ("</ModelVariables>", ""), {}, "modelDescription.xml is damaged"),
        (2, ("<ModelStructure>", "<ModelStructure><Odd/>"), {}, "not a valid FMU"),
        (
            3,
            ('modelIdentifier="law"', 'modelIdentifier="law" fixedInternalStepSize="0.004"'),
            {},
            "not a multiple",
        ),
        (2, None, {"k_altitde": 1}, "did you mean k_altitude"),
        (2, None, {"k_altitude": -1}, "expected a Real from 0 to inf"),
        (3, None, {"fails.at": 1.5}, "Expected `int`"),
        (3, None, {"fails.at": 2**40}, "expected a Int32"),
        (2, None, {"names": {"alpha_rad": "nothing"}}, "controller.names.alpha_rad"),
    ],
)
def test_names_types_and_units_are_checked_before_the_flight(fmus, version, edit, settings, message):
    with pytest.raises(hil.InputError, match=message):
        fly(pack("law.fmu", fmus[version], *filter(None, [edit])), **settings)


def test_one_for_another_platform_is_named(fmus):
    files = fmus[3] | {"binaries/x86_64-windows/law.dll": b"MZ"}
    law = pack(
        "law.fmu", {name: data for name, data in files.items() if "-linux" not in name}, without=("sources",)
    )
    with pytest.raises(hil.InputError, match=r"no binary for Linux on .* \(it has: x86_64-windows\)"):
        fly(law)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"resources/../../escaped": "x"}, "outside its folder"),
        ({"resources/large": bytes(2**21)}, "it unpacks to over"),
    ],
)
def test_unpacking_is_bounded(fmus, monkeypatch, extra, message):
    monkeypatch.setattr(fmu_archive, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(hil.InputError, match=message):
        fly(pack("law.fmu", fmus[2] | extra))


def test_a_file_that_is_no_archive_is_named():
    Path("law.fmu").write_text("text")
    with pytest.raises(hil.InputError, match="not a whole FMU"):
        fly("law.fmu")


@pytest.mark.slow
def test_an_fmu_that_openmodelica_exported(library):
    shutil.copy(ROOT / "tools/controllers/Law.mo", ".")
    Path("export.mos").write_text(
        'loadFile("Law.mo"); buildModelFMU(Law, version="2.0", fmuType="cs"); getErrorString();'
    )
    subprocess.run(["omc", "export.mos"], check=True)
    ours, in_c = fly("Law.fmu", duration_s=300), fly(library, duration_s=300)
    assert ours.passed and ours.summary["tracking"] == pytest.approx(
        in_c.summary["tracking"], rel=0.01, abs=1e-4
    )
    with zipfile.ZipFile("Law.fmu") as exported:
        files = {name: exported.read(name) for name in exported.namelist()}
    sources = pack("sources.fmu", files, without=("binaries",))
    others = trajectory("Law.fmu", mode="lockstep"), trajectory(FmpyLaw, fmu="Law.fmu"), trajectory(sources)
    assert set(others) == {trajectory("Law.fmu")} != {trajectory("Law.fmu", k_altitude=0.3)}
    assert hil.run_campaign(runs=6, duration_s=20, law="Law.fmu", out="mc").passed
