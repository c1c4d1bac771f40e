import shutil

import pytest

from tests.support.own_laws import TEMPLATES, c_law, fmu_files, pack


@pytest.fixture(scope="session")
def fmus(tmp_path_factory):
    """The files of an FMU, by FMI version."""
    return {version: fmu_files(tmp_path_factory.mktemp("fmu"), version) for version in (2, 3)}


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return c_law(tmp_path_factory.mktemp("c"))


@pytest.fixture
def laws(fmus, library):
    """One law, of every kind."""
    shutil.copy(TEMPLATES / "python/law.py", "own.py")
    return {"python": "own:Law", "c": library} | {f"fmi{n}": pack(f"law{n}.fmu", fmus[n]) for n in fmus}


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
