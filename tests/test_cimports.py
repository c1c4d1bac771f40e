"""Cython sources keep to the layers too. The import linter reads only Python."""

import re

import pytest

from tests.conftest import ROOT

FORBIDDEN = {"fcs": ("plant_server", "hil"), "plant_server": ("hil", "fcs.laws", "fcs.loop")}


def imported(source):
    """Every dotted name that an import or cimport statement reaches."""
    for module, names in re.findall(r"(?m)^\s*(?:from\s+(\S+)\s+)?c?import\s+(\([^)]*\)|.*)", source):
        yield from (f"{module}.{name}" if module else name for name in re.findall(r"[\w.]+", names))


def test_every_form_of_statement_is_seen():
    source = "cimport a.b, c\nfrom d cimport (e,\n  f)\n    from g.h import i\n"
    assert list(imported(source)) == ["a.b", "c", "d.e", "d.f", "g.h.i"]


@pytest.mark.parametrize("package", FORBIDDEN)
def test_cimports_go_one_way(package):
    sources = [*(ROOT / package).rglob("*.pyx"), *(ROOT / package).rglob("*.pxd")]
    banned = (".", *(f"{name}." for name in FORBIDDEN[package]))  # a relative import would hide its target
    assert sources
    for path in sources:
        assert [name for name in imported(path.read_text()) if f"{name}.".startswith(banned)] == [], path
