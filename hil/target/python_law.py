"""A Python law in a bundle. On the target it can import only the standard library and the bundle."""

import ast
import importlib.metadata
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.laws.own import modules

CATCHES_A_FAILED_IMPORT = ("ImportError", "ModuleNotFoundError", "Exception", "BaseException")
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
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            for imported in modules.imported_by(_unconditional(ast.parse(path.read_bytes())), package):
                needed.setdefault(imported, path)
                waiting.append(imported)
    there = {entry.name.partition(".")[0] for entry in library.iterdir()}
    for name, path in files.items():
        if name.partition(".")[0] not in there:
            _copy(name, path, library)
    there |= {name.partition(".")[0] for name in files} | sys.stdlib_module_names
    for name, importer in needed.items():
        if (top := name.partition(".")[0]) not in there:
            raise InputError(f"{importer}: it imports {top}, which the bundle lacks; {_remedy(top)}")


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
    """All inside it, but for what is only for a type checker or a script, or can do without an import."""
    skipped: list[ast.stmt] = []
    if isinstance(node, ast.If) and any(
        word in ast.unparse(node.test) for word in ("TYPE_CHECKING", "__main__")
    ):
        skipped = node.body
    if isinstance(node, ast.Try):
        caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers]
        skipped = (
            node.body if any(word in text for text in caught for word in CATCHES_A_FAILED_IMPORT) else []
        )
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield child
            yield from _unconditional(child)


def _remedy(module: str) -> str:
    if module in ON_THE_WORKSTATION:
        return "only fcs runs on a target"
    if names := importlib.metadata.packages_distributions().get(module):
        return f"add --require {names[0]}=={importlib.metadata.version(names[0])}"
    return "add it with --require or --include"
