"""A C law or an FMU, built for a target's processor."""

import shutil
import subprocess
import zipfile
from pathlib import Path

from fcs import scratch
from fcs.errors import InputError
from fcs.laws.own import library
from fcs.laws.own.fmu_archive import Archive
from fcs.laws.own.fmu_model import Model
from hil.flying import fmus


def place(law: Path, copy: Path, architecture: str, compiler: str) -> None:
    copy.parent.mkdir()
    if law.suffix.lower() == ".fmu":
        shutil.copyfile(law, copy)
        _complete_fmu(law, copy, architecture, compiler)
        return
    built_for = library.architecture(library.read(law), law)
    if built_for == architecture:
        shutil.copyfile(law, copy)
    elif law.with_name("Makefile").exists():
        _cross_compile(law, copy, compiler)
    else:
        raise InputError(
            f"{law}: it is built for {built_for}; give one for {architecture}, "
            "or put a Makefile beside it that builds it with $(CC)"
        )
    if (built_for := library.architecture(library.read(copy), law)) != architecture:
        raise InputError(
            f"{law}: its Makefile built it for {built_for}, not {architecture}; it must use $(CC)"
        )


def _cross_compile(law: Path, copy: Path, compiler: str) -> None:
    """Build in a copy of the law's folder, so that the library for this machine is left as it is."""
    with scratch.folder() as temporary:
        left_out = shutil.ignore_patterns(".*", "runs", "*.o", law.name)
        folder = shutil.copytree(law.parent, temporary / "law", ignore=left_out)
        tools = [f"CC={compiler}", f"CXX={compiler.replace('gcc', 'g++').replace('cc', 'c++')}"]
        command = ["make", "--always-make", *tools, "--", law.name]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise InputError(f"{law}: make CC={compiler} failed:\n{done.stderr.strip()[-2000:]}")
        shutil.copyfile(folder / law.name, copy)


def _complete_fmu(law: Path, copy: Path, architecture: str, compiler: str) -> None:
    compiled, archive = fmus.make_ready(law, architecture, compiler), Archive(law)
    name = Model(archive.description(), law).binary(architecture)
    if compiled:
        with zipfile.ZipFile(copy, "a") as fmu:
            fmu.writestr(zipfile.ZipInfo(name), compiled.read_bytes(), zipfile.ZIP_DEFLATED)
    elif (built_for := library.architecture(archive.read(name), f"{law}: {name}")) != architecture:
        raise InputError(f"{law}: {name} is built for {built_for}")
