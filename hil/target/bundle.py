"""An archive that installs the controller on a target with no compiler and no network."""

import hashlib
import json
import re
import shutil
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fcs import __version__, scratch
from fcs.errors import InputError
from fcs.link import endpoints, keys
from fcs.tables import is_law_file
from hil.files import replacing
from hil.flying.prepare import Setup
from hil.target import cross, law_files, python_law

PAYLOAD = Path(__file__).with_name("payload")
VERSION = 1
LAW_FOLDER = "law"
MANIFEST = "SHA256SUMS"
ARCHITECTURES = {
    "aarch64": "aarch64",
    "arm64": "aarch64",
    "x86_64": "x86_64",
    "x86-64": "x86_64",
    "amd64": "x86_64",
}


@dataclass(frozen=True)
class Recipe:
    setup: Setup
    arch: str
    python: str
    key_folder: Path
    key_name: str = keys.CONTROLLER
    connect: str | None = None  # by default, the workstation that deploys it
    include: Sequence[Path] = ()
    require: Sequence[str] = ()  # requirement specifiers for pip


def write(recipe: Recipe, path: Path) -> None:
    arch = ARCHITECTURES.get(recipe.arch.lower())
    if not arch:
        raise InputError(f"--arch: {recipe.arch} is not aarch64 or x86_64; a board needs a 64-bit system")
    if not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)", recipe.python):
        raise InputError(
            f"--python: expected a version from 3.11 on, such as 3.11 or 3.13, got {recipe.python}"
        )
    connect = endpoints.checked(recipe.connect, secured=True) if recipe.connect else None
    compiler = cross.find_tools(arch)
    if not keys.plant_public_path(recipe.key_folder).exists():
        keys.create(recipe.key_folder, recipe.key_name)

    with scratch.folder() as root:
        shutil.copytree(PAYLOAD, root, ignore=shutil.ignore_patterns("__*"), dirs_exist_ok=True)
        root.chmod(0o700)
        setup = _with_law_file(recipe.setup, root, arch, compiler)
        add_settings(root, setup, recipe.key_folder, recipe.key_name)
        _fill(root / "lib", recipe, arch)
        shutil.copy(root / "lib/fcs/__main__.py", root / "lib")
        facts = {"version": VERSION, "release": __version__, "arch": arch, "python": recipe.python}
        (root / "bundle.json").write_text(json.dumps(facts | {"connect": connect}, indent=2))
        (root / "fcs").write_text((PAYLOAD / "fcs").read_text().replace("@PYTHON@", recipe.python))
        for script in ("fcs", "serve"):
            (root / script).chmod(0o755)
        files = sorted(file for file in root.rglob("*") if file.is_file())
        sums = (
            f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(root)}\n" for file in files
        )
        (root / MANIFEST).write_text("".join(sums), encoding="utf-8")
        with replacing(path) as draft:
            draft.touch(0o600)  # it holds a secret key
            pack(root, draft)


def add_settings(root: Path, setup: Setup, key_folder: Path, key_name: str) -> None:
    """Write the controller's configuration, its secret key and the plant's public key into `root`."""
    keys.own_pair(key_folder, key_name)
    (root / "fcs.toml").write_text(setup.config_text(), encoding="utf-8")
    (root / "keys").mkdir(0o700)
    shutil.copy(keys.secret_path(key_folder, key_name), keys.secret_path(root / "keys", keys.CONTROLLER))
    shutil.copy(keys.plant_public_path(key_folder), root / "keys")


def pack(root: Path, path: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for entry in sorted(root.iterdir()):
            archive.add(entry, entry.name, filter=anonymous)


def _with_law_file(setup: Setup, root: Path, arch: str, compiler: str) -> Setup:
    """If the law is a file, put it in the bundle, and name it relative to the configuration."""
    if not is_law_file(setup.controller.law):
        return setup
    law = Path(setup.controller.law)
    law_files.place(law, root / LAW_FOLDER / law.name, arch, compiler)
    spec = replace(setup.controller.spec, name=f"{LAW_FOLDER}/{law.name}")
    return setup._replace(controller=replace(setup.controller, spec=spec))


def _fill(library: Path, recipe: Recipe, arch: str) -> None:
    """Fill `library` with all that the controller imports beyond the standard library.

    Steps that can refuse the input come before the compilation.
    """
    law = recipe.setup.controller.law
    is_python = not (recipe.setup.controller.spec.built_in or is_law_file(law))
    if recipe.require and not is_python:
        raise InputError("--require: it would be ignored, because the law is not in Python")
    cross.fetch(library, arch, recipe.python, recipe.require)
    cross.copy_sources(library)
    _include(recipe.include, library)
    if is_python:
        python_law.add_modules(law, library)
    cross.compile_extensions(library, arch)


def _include(paths: Sequence[Path], library: Path) -> None:
    library.mkdir(exist_ok=True)
    for path in paths:
        name = path.resolve().name
        shadows = python_law.module_of(path.resolve()) in {"__main__", *python_law.modules_in(library)}
        if shadows or (library / name).exists():
            raise InputError(f"--include {path}: the bundle has a module of that name")
        if path.is_dir():
            left_out = shutil.ignore_patterns("__pycache__", ".*", "*.key_secret")
            shutil.copytree(path, library / name, ignore=left_out)
        else:
            shutil.copy(path, library / name)
