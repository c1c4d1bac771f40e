"""A Python law in a bundle. On the target it can import only the standard library and the bundle."""

import ast
import importlib.metadata
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.laws.own import modules

FAILED_IMPORT = r"\b(ImportError|ModuleNotFoundError|Exception|BaseException)\b"
NOT_ON_A_TARGET = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")
ON_THE_WORKSTATION = ("hil", "plant_server")


def add_modules(law: str, library: Path) -> None:
    """Copy the law's own modules that are not there yet. Refuse an import that would fail on the target."""
    needed: dict[str, Path] = {}
    files = catalogue.files(law)
    waiting, seen = [law.partition(":")[0]], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting += filter(None, [name.rpartition(".")[0]])
        if (path := files.get(name)) and path.suffix == ".py":
            for imported in _imports(path, name if path.stem == "__init__" else name.rpartition(".")[0]):
                needed.setdefault(imported, path)
                waiting.append(imported)
    there = modules_in(library)
    for name, path in files.items():
        if name.partition(".")[0] not in there:
            _copy(name, path, library)
    there |= {name.partition(".")[0] for name in files} | sys.stdlib_module_names
    for name, importer in needed.items():
        if (top := name.partition(".")[0]) not in there:
            raise InputError(f"{importer}: it imports {top}, which the bundle lacks; {_remedy(top)}")


def module_of(path: Path) -> str | None:
    """Return the name by which `path` is imported, or None for a data file."""
    return path.name.partition(".")[0] if path.is_dir() or path.suffix in (".py", ".so") else None


def modules_in(library: Path) -> set[str]:
    return set(filter(None, map(module_of, library.iterdir())))


def _imports(path: Path, package: str) -> list[str]:
    try:
        return list(modules.imported_by(_unconditional(ast.parse(path.read_bytes())), package))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def _copy(name: str, path: Path, library: Path) -> None:
    if path.suffix != ".py":
        raise InputError(
            f"{path}: it is compiled for this machine; give the target's with --require or --include"
        )
    copy = library.joinpath(*name.split("."), *(["__init__"] if path.stem == "__init__" else [])).with_suffix(
        ".py"
    )
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, copy)


def _unconditional(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not _is_optional(child):
            yield child
            yield from _unconditional(child)


def _is_optional(node: ast.AST) -> bool:
    """Whether imports under `node` are optional: it does not run on a target, or tolerates their failure."""
    match node:
        case ast.If(test=test, orelse=[]) if ast.unparse(test) in NOT_ON_A_TARGET:
            return True
        case ast.If(test=test):
            return any(word in ast.unparse(test) for word in ("version_info", "platform"))
        case ast.FunctionDef(name="main"):
            return True
        case ast.With(items=items):
            return any(re.search(rf"suppress\(.*{FAILED_IMPORT}", ast.unparse(item)) for item in items)
        case ast.Try(handlers=handlers):
            catching = [
                one for one in handlers if not one.type or re.search(FAILED_IMPORT, ast.unparse(one.type))
            ]
            return bool(catching) and not isinstance(catching[0].body[-1], ast.Raise)
    return False


def _remedy(module: str) -> str:
    if module in ON_THE_WORKSTATION:
        return "only fcs runs on a target"
    if names := importlib.metadata.packages_distributions().get(module):
        return f"add --require {names[0]}"
    return "add it with --require, or with hil bundle --include"
