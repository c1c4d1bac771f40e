"""Builds `fcs` and fetches its dependencies for a target's processor and Python."""

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import fcs
from fcs import scratch
from fcs.errors import InputError

SOURCE = Path(fcs.__file__).parent
DEPENDENCIES = ("pyzmq", "msgspec")
COMPILER_PACKAGES = {"aarch64": "gcc-aarch64-linux-gnu", "x86_64": "gcc-x86-64-linux-gnu"}
# Python's stable ABI, so the headers that are here serve any target from 3.11 on.
STABLE_ABI = "-DPy_LIMITED_API=0x030B0000"


def find_tools(arch: str) -> str:
    """Check that every build tool is installed, and return the C compiler for `arch`."""
    native = arch == platform.machine()
    name = "cc" if native else f"{arch}-linux-gnu-gcc"
    if not shutil.which(name):
        raise InputError(
            f"{name} is missing; install the package {'gcc' if native else COMPILER_PACKAGES[arch]}"
        )
    for module, remedy in (("Cython", "pip install Cython"), ("pip", "python -m ensurepip")):
        if not importlib.util.find_spec(module):
            raise InputError(f"a bundle needs {module}; install it with: {remedy}")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise InputError("Python.h is missing; install the package python3-dev")
    return name


def fetch(library: Path, arch: str, python: str, requirements: Sequence[str]) -> None:
    """Unpack the target's wheels of `fcs`'s dependencies, and of `requirements` and theirs."""
    pinned = [f"{name}=={importlib.metadata.version(name)}" for name in DEPENDENCIES]
    glibcs = [*(f"_2_{minor}" for minor in range(28, 16, -1)), "2014"]
    target = [f"--target={library}", f"--python-version={python}", "--only-binary=:all:"]
    target += [f"--platform=manylinux{glibc}_{arch}" for glibc in glibcs]
    wanted = [*pinned, *requirements]
    while True:
        _run([sys.executable, "-m", "pip", "install", "-q", "--no-compile", *target, "--", *wanted])
        if not (lacking := _lacking(library, arch, python) - set(wanted)):
            break
        shutil.rmtree(library)
        wanted += sorted(lacking)
    shutil.rmtree(library / "bin", ignore_errors=True)  # scripts that name this machine's interpreter


def _lacking(library: Path, arch: str, python: str) -> set[str]:
    """Return the dependencies that the target needs and pip left out.

    pip evaluates environment markers for this machine, not for the target.
    """
    there = list(importlib.metadata.distributions(path=[str(library)]))
    names = {canonicalize_name(one.name) for one in there}
    target = {
        "python_version": python,
        "python_full_version": f"{python}.0",
        "platform_machine": arch,
        "extra": "",
    }
    needs = (Requirement(text) for one in there for text in one.requires or ())
    return {
        f"{need.name}{need.specifier}"
        for need in needs
        if need.marker and need.marker.evaluate(target) and canonicalize_name(need.name) not in names
    }


def copy_sources(library: Path) -> None:
    shutil.copytree(SOURCE, library / "fcs", ignore=_all_but_python)


def compile_extensions(library: Path, arch: str) -> None:
    compiler = find_tools(arch)
    with scratch.folder() as temporary, ThreadPoolExecutor(os.cpu_count()) as pool:
        # Debian's pyconfig.h picks a file by processor, and only ours is installed. The stable ABI
        # is the same on both: 64 bits, little-endian.
        multiarch = Path("/usr/include", sysconfig.get_config_var("MULTIARCH") or "")
        if (
            arch != platform.machine()
            and (own := multiarch / Path(sysconfig.get_path("include")).name).is_dir()
        ):
            shutil.copytree(own, Path(temporary, f"{arch}-linux-gnu", own.name))
        jobs = [
            pool.submit(_compile, source, library, compiler, Path(temporary))
            for source in SOURCE.rglob("*.pyx")
        ]
        for job in jobs:
            job.result()


def _all_but_python(folder: str, names: list[str]) -> list[str]:
    return [
        name for name in names if not name.endswith(".py") and not Path(folder, name, "__init__.py").exists()
    ]


def _compile(source: Path, library: Path, compiler: str, temporary: Path) -> None:
    settings = tomllib.loads((SOURCE / "compiler.toml").read_text(encoding="utf-8"))
    directives = ",".join(f"{name}={value}" for name, value in settings["directives"].items())
    module = source.relative_to(SOURCE.parent)
    generated = temporary / "-".join(module.with_suffix(".c").parts)
    _run(
        [sys.executable, "-m", "cython", "-X", directives, "-I", ".", module, "-o", generated], SOURCE.parent
    )
    headers = ["-I", sysconfig.get_path("include"), "-I", temporary, "-I", source.parent]
    output = ["-shared", "-fPIC", "-s", "-o", library / module.with_suffix(".abi3.so"), "-lm"]
    _run([compiler, *settings["flags"], "-fwrapv", "-DNDEBUG", STABLE_ABI, *headers, generated, *output])


def _run(command: Sequence[object], folder: Path | None = None) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=folder)
    if done.returncode:
        raise InputError(f"{' '.join(map(str, command[:4]))} failed:\n{done.stderr.strip()[-2000:]}")
