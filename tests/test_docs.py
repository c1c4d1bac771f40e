"""The manual against the code."""

import json
import re
import shlex
import tomllib
from pathlib import Path
from typing import get_args

import msgpack
import msgspec
import pytest
from typer.testing import CliRunner

import hil
from fcs.laws import catalogue
from fcs.laws.built_in.backstepping import BacksteppingSettings
from fcs.laws.built_in.dnn import DnnSettings
from fcs.laws.built_in.dnn_kalman import DnnKalmanSettings
from fcs.laws.built_in.dnn_paper import PaperSettings
from fcs.laws.built_in.lqr import LqrSettings
from fcs.link import frames, handshake
from fcs.signals import SIGNALS, STATES
from fcs.tables import TomlTable
from hil.cli import app
from plant_server.record.summary import Checked, Oscillation
from plant_server.scenario import overrides
from plant_server.scenario.requirements import Requirement
from plant_server.scenario.spec import Command, Scenario
from plant_server.world.faults import AnyFault
from tests.support import tutorial

SETTINGS = {
    "dnn": DnnSettings,
    "dnn-kalman": DnnKalmanSettings,
    "dnn-paper": PaperSettings,
    "lqr": LqrSettings,
    "backstepping": BacksteppingSettings,
}
DOCS = Path(__file__).parent.parent / "docs"
PAGES = {path.name: path.read_text(encoding="utf-8") for path in sorted(DOCS.glob("*.md"))}


def blocks(language):
    """The fenced examples. Those of performance.md are too slow, and the tutorial is followed as a whole."""
    return [
        pytest.param(text, id=f"{page}-{index}")
        for page in sorted(PAGES.keys() - {"performance.md", "tutorial.md"})
        for index, text in enumerate(re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S))
    ]


def rows(text):
    """The cells of each table row, by its first cell."""
    lines = (line.split("|")[1:-1] for line in text.splitlines() if line.startswith("| "))
    return {cells[0].strip(" `"): [cell.strip() for cell in cells[1:]] for cells in lines}


def table(page, heading):
    return rows(PAGES[page].split(f"\n| {heading} |")[1].split("\n\n")[0])


def named(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def value(cell):
    return None if cell == "unset" else tomllib.loads(f"value = {cell}")["value"]


def defaults(struct, prefix=""):
    for field in msgspec.structs.fields(struct):
        default = getattr(struct, field.name)
        if isinstance(default, TomlTable):
            yield from defaults(default, f"{prefix}{field.encode_name}.")
        else:
            yield prefix + field.encode_name, list(default) if isinstance(default, tuple) else default


@pytest.mark.parametrize("block", blocks("hex"))
def test_a_hex_example_decodes_to_what_the_page_says(block):
    text, digits = block.split("\n", 1)
    said, data = json.loads(text), bytes.fromhex(digits)
    assert msgpack.unpackb(data) == said
    if isinstance(said, dict):
        assert msgspec.to_builtins(handshake.decode(data)).items() >= said.items()
        return
    section = PAGES["protocol.md"].split("### Sensor frame" if said[0] == 1 else "### Command frame")[1]
    slots = rows(section.split("```")[0])
    decoded = frames.unpack(data)
    decoded |= decoded.pop("sample", {})
    assert [decoded[slots[str(slot)][0].strip("`")] for slot in range(1, len(said))] == said[1:]


def test_every_handshake_message_is_documented():
    documented = table("protocol.md", "`type`")
    for message in handshake.Message.__subclasses__():
        assert named(documented[message.__struct_config__.tag][1]) >= set(message.__struct_fields__)


@pytest.mark.parametrize("block", blocks("python"))
def test_a_python_example_runs(block, command):
    namespace = {}
    exec(block, namespace)
    if law := re.match(r"class (\w+)", block):
        Path("mine.py").write_text(block)
        flown = command("hil", "run", "--mode", "inprocess", "--duration", 0.1, "--law", f"mine:{law[1]}")
        assert flown.returncode == 0, flown.stderr
    elif "run" in namespace:
        assert namespace["run"].summary["ticks"] > 0


@pytest.mark.parametrize("block", blocks("toml"))
def test_a_toml_example_flies(block):
    Path("example.toml").write_text(block)
    changes = {"telemetry.endpoint": "ipc://telemetry", "telemetry.rate_hz": 1, "record.every": 1000}
    assert hil.run("example.toml", mode="inprocess", overrides=changes).passed


@pytest.mark.parametrize("block", blocks("sh"))
def test_a_shell_example_succeeds(block):
    for line in block.splitlines():
        done = CliRunner().invoke(app, line.removeprefix("hil "), catch_exceptions=False)
        assert done.exit_code == 0, (line, done.output)


@pytest.mark.xdist_group("real time")
def test_the_tutorial_does_what_it_says(command):
    assert tutorial.follow(tutorial.ON_THE_DESK, command) == tutorial.ON_THE_DESK.count("$ hil ")


def test_the_contributors_page_names_code_that_exists():
    text = PAGES["contributing.md"]
    for path in re.findall(r"`((?:fcs|plant_server|hil|tests)/\S+)`", text):
        assert (DOCS.parent / path).exists(), path
    for name, path in re.findall(r"`([\w.]+)`\s+in\s+`(\w+/\S+\.\w+)`", text):
        source = (DOCS.parent / path).read_text(encoding="utf-8")
        assert all(re.search(rf"\b{part}\b", source) for part in name.split(".")), (name, path)


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", (DOCS.parent / "README.md").read_text("utf-8"))) == set(
        PAGES
    )


def test_every_scenario_key_is_documented_with_its_default():
    documented = rows(PAGES["scenario.md"].partition("## Overrides")[0])
    del documented["Key"]
    keys = dict(defaults(Scenario())) | dict(defaults(Command(), "commands."))
    assert documented.keys() == keys.keys()
    for key in keys.keys() - {"commands", "controller", "faults", "excitation", "requirements", "retunes"}:
        assert value(documented[key][0]) == keys[key], key


@pytest.mark.parametrize("law", catalogue.BUILT_IN)
def test_every_setting_of_a_law_is_documented_with_its_default(law):
    documented = table("dnn-kalman.md" if law == "dnn-kalman" else "control.md", f"`{law}`")
    if law in ("dnn", "dnn-paper"):
        documented |= table("control.md", "Both laws")
    fields = msgspec.structs.fields(SETTINGS[law])
    designed = {name for name, cells in documented.items() if cells[0] == "designed"}
    assert designed == {field.encode_name for field in fields if field.required}
    assert {name: value(documented[name][0]) for name in documented.keys() - designed} == {
        field.encode_name: json.loads(json.dumps(field.default)) for field in fields if not field.required
    }


def test_every_fault_is_documented_with_its_keys():
    documented = rows(PAGES["faults.md"])
    for fault in get_args(AnyFault):
        keys = set(fault.__struct_fields__) - {"start_s", "duration_s", "direction"}
        assert keys <= named(documented[fault.__struct_config__.tag][0]), fault


def test_every_summary_key_and_column_is_documented():
    run = hil.run(mode="lockstep", duration_s=0.01, overrides={"faults": [{"kind": "standard_noise"}]})
    keys = {
        *run.summary,
        *run.summary["tracking"],
        *run.summary["timing"],
        *run.summary["record"],
        *run.summary["answers"],
    }
    columns = {re.sub(f"({'|'.join(STATES)})$", "", name) for name in run.columns} - {""}
    assert keys | columns <= named(PAGES["runs.md"])


def test_every_key_of_a_requirement_and_every_derived_signal_is_documented():
    documented = named(PAGES["verdict.md"]) | named(PAGES["runs.md"])
    derived = {
        name for name, signal in SIGNALS.items() if signal.of and not name.startswith("estimate_error_")
    }
    derived = {name for name in derived if name.replace("_deg", "_rad") not in SIGNALS.keys() - {name}}
    assert {
        *Requirement.__struct_fields__,
        *Checked.__struct_fields__,
        *Oscillation.__struct_fields__,
    } <= documented
    assert derived <= documented


@pytest.mark.parametrize("case", table("control.md", "Case").items(), ids=lambda case: case[0])
def test_a_tracking_figure_is_what_its_options_give(case):
    options, *figures = case[1]
    words = shlex.split(options.strip("`").replace("--rate ", "--set rate_hz="))
    run = hil.run(mode="inprocess", overrides=overrides.parse([*words[1::2], "record.every=1000"]))
    peaks = [run.summary["tracking"][key] for key in ("velocity_peak_ft_s", "altitude_peak_ft")]
    assert [float(f"{peak:.2g}") for peak in peaks] == list(map(float, figures))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        headings = re.findall(r"^#+ (.*)", PAGES.get(target or page, ""), re.M)
        anchors = {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}
        if not (DOCS / target).exists() or anchor not in anchors:
            broken.append(f"{target}#{anchor}")
    assert not broken
