"""The law of `hil init --law` in C and as FMUs, built for a test."""

import platform
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import fmpy

from fcs.laws.own.c import HEADER
from tests.conftest import ROOT

TEMPLATES = ROOT / "hil/commands/templates"
SOURCE = ROOT / "tests/laws/law_fmu.c"
INPUTS = ["velocity_ft_s", "gamma_rad", "altitude_ft", "alpha_rad", "pitch_rate_rad_s", "velocity_ref_ft_s"]
INPUTS += ["velocity_ref_rate", "altitude_ref_ft", "altitude_ref_rate", "start_phi", "start_elevator_rad"]
OUTPUTS = ["phi_cmd", "elevator_cmd_rad", "climb_cmd_ft_s"]


def c_law(folder, *edits):
    """Each edit is a pair of texts: one in the template, and what is to replace it."""
    folder = Path(shutil.copytree(TEMPLATES / "c", folder, dirs_exist_ok=True))
    shutil.copy(HEADER, folder)
    text = (folder / "law.c").read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (folder / "law.c").write_text(text)
    subprocess.run(["make", "-sBC", folder], check=True)
    return str(folder / "liblaw.so")


def description(version):
    variables = [
        (name, "input", "real", 'start="0"' + ' unit="rad"' * name.endswith("_rad")) for name in INPUTS
    ]
    variables += [(name, "output", "real", "") for name in OUTPUTS]
    variables += [("k_altitude", "parameter", "real", 'start="0.2" min="0"')]
    variables += [
        ("fails.at", "parameter", "int", 'start="-1"'),
        ("crashes", "parameter", "bool", 'start="false"'),
    ]
    types = {"real": ("Real", "Float64"), "int": ("Integer", "Int32"), "bool": ("Boolean", "Boolean")}
    lines = []
    for index, (name, causality, kind, more) in enumerate(variables):
        head = f'name="{name}" valueReference="{index}" causality="{causality}"'
        if causality == "parameter":
            head += f' variability="{"tunable" if name == "k_altitude" else "fixed"}"'
        tag = types[kind][version - 2]
        old = f"<ScalarVariable {head}><{tag} {more}/></ScalarVariable>"
        lines.append(old if version == 2 else f"<{tag} {head} {more}/>")
    outputs = range(len(INPUTS), len(INPUTS) + len(OUTPUTS))
    if version == 2:
        unknowns = "".join(f'<Unknown index="{index + 1}"/>' for index in outputs)
        structure = f"<Outputs>{unknowns}</Outputs><InitialUnknowns>{unknowns}</InitialUnknowns>"
        sources = '<SourceFiles><File name="law.c"/></SourceFiles>'
    else:
        tags = ("Output", "InitialUnknown")
        structure, sources = "".join(f'<{tag} valueReference="{i}"/>' for tag in tags for i in outputs), ""
        lines.append('<Float64 name="time" valueReference="99" causality="independent"/>')
    token = "guid" if version == 2 else "instantiationToken"
    return (
        f'<fmiModelDescription fmiVersion="{version}.0" modelName="law" {token}="token">'
        f'<CoSimulation modelIdentifier="law">{sources}</CoSimulation>'
        '<UnitDefinitions><Unit name="rad"/><Unit name="deg"/></UnitDefinitions>'
        f"<ModelVariables>{''.join(lines)}</ModelVariables>"
        f"<ModelStructure>{structure}</ModelStructure></fmiModelDescription>"
    )


def fmu_files(folder, version):
    """By name in the archive."""
    binary, headers = Path(folder, f"law{version}.so"), Path(fmpy.__file__).parent / "c-code"
    flags = ["-O2", "-ffp-contract=off", "-shared", "-fPIC", f"-DFMI={version}", f"-I{headers}"]
    # FMPy wants every function of the standard to be there, whether or not it calls it.
    standard = re.findall(r"FMI._Export \w+ +(\w+);", (headers / f"fmi{version}Functions.h").read_text())
    rest = "".join(f"__attribute__((weak)) int {name}() {{ return 3; }}\n" for name in standard)
    subprocess.run(["cc", *flags, SOURCE, "-xc", "-", "-o", binary], input=rest.encode(), check=True)
    place = "linux64" if (version, platform.machine()) == (2, "x86_64") else f"{platform.machine()}-linux"
    build = (
        '<BuildConfiguration modelIdentifier="law"><SourceFileSet><SourceFile name="law.c"/></SourceFileSet>'
    )
    listing = f'<fmiBuildDescription fmiVersion="3.0">{build}</BuildConfiguration></fmiBuildDescription>'
    return {
        "modelDescription.xml": description(version),
        f"binaries/{place}/law.so": binary.read_bytes(),
        "sources/law.c": f"#define FMI {version}\n{SOURCE.read_text()}",
    } | ({"sources/buildDescription.xml": listing} if version == 3 else {})


def pack(path, files, *edits, without=()):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            for old, new in edits if name == "modelDescription.xml" else ():
                assert old in content
                content = content.replace(old, new)
            if not name.startswith(without):
                archive.writestr(name, content)
    return str(path)
