"""Verdicts as JUnit XML, which CI servers show as tests."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from xml.etree import ElementTree

from fcs.errors import InputError
from hil.files import replacing
from plant_server.record import run_folder
from plant_server.record.summary import Summary, Verdict
from plant_server.scenario.overrides import describe
from plant_server.verdict import wording

if TYPE_CHECKING:
    from hil.campaign.results import Results

NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Test(NamedTuple):
    name: str
    failure: str | None
    output: str = ""


def clear(path: Path) -> None:
    """Before flying: refuse a file that cannot be written, and remove an older verdict."""
    if path.exists() and not (path.is_file() and path.suffix.lower() == ".xml"):
        raise InputError(f"--junit {path}: it exists, and only an .xml file is replaced")
    if not path.exists() and not (parent := run_folder.nearest_existing(path)).is_dir():
        raise InputError(f"--junit {path}: {parent} is not a folder")
    path.resolve().unlink(missing_ok=True)


def of_run(summary: Verdict) -> list[Test]:
    """Return one test for the overall verdict, and one for each requirement."""
    tests = [Test("verdict", "; ".join(summary.reasons) or None, wording.aligned(wording.describe(summary)))]
    for checked in summary.requirements or () if isinstance(summary, Summary) else ():
        text = wording.outcome(checked)
        tests.append(Test(checked.name, None if checked.passed else text, text))
    return tests


def of_cases(results: "Results") -> list[Test]:
    """Return one test per case. A bisection is a single test, since about half its cases should fail."""
    unfinished = None if results.complete else "it was interrupted before every case had flown"
    if bisection := results.header.bisection:
        found = "{} passes, and {} fails".format(*bisection.bracket(results.flown))
        return [
            Test(
                f"limit of {results.header.inputs[0]}",
                bisection.wrong_end(results.flown) or unfinished,
                found,
            )
        ]
    tests = []
    for outcome in results.flown:
        values = f": {describe(results.values(outcome))}" if results.header.varied else ""
        tests.append(Test(f"case {outcome.case}{values}", None if outcome.passed else outcome.reasons))
    return tests + ([Test("every case flew", unfinished)] if unfinished else [])


def write(path: Path, suite: str, tests: Iterable[Test]) -> None:
    def text(value: str) -> str:
        return NOT_XML.sub("?", value)

    tests = list(tests)
    counts = {"tests": len(tests), "failures": sum(test.failure is not None for test in tests), "errors": 0}
    attributes = {name: str(count) for name, count in counts.items()}
    root = ElementTree.Element("testsuites", attributes)
    group = ElementTree.SubElement(root, "testsuite", attributes, name=text(suite), skipped="0")
    for test in tests:
        case = ElementTree.SubElement(group, "testcase", name=text(test.name), classname=text(suite))
        if test.failure is not None:
            ElementTree.SubElement(case, "failure", message=text(test.failure)).text = text(test.failure)
        if test.output:
            ElementTree.SubElement(case, "system-out").text = text(test.output)
    ElementTree.indent(root)
    with replacing(path) as draft:
        ElementTree.ElementTree(root).write(draft, "utf-8", xml_declaration=True)
