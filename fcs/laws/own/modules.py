"""Finds a Python law's own modules without running them, and imports them again after an edit."""

import ast
import importlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

BENCH = ("fcs", "plant_server", "hil", "__main__")
INSTALLED = ("site-packages", "dist-packages")

_added = ["?"]  # our entry of sys.path
# Maps a law's module name to the hash and files that it was imported from, and to the module.
_imported: dict[str, tuple[str, ModuleType]] = {}


def own(roots: Iterable[str], package: str = "") -> dict[str, Path]:
    """Return the files of `roots` and all they import, except the bench and installed packages other than
    `package`."""
    _search_working_directory()
    found: dict[str, Path] = {}
    waiting, tried = list(roots), set()
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in tried or top in BENCH or top in sys.stdlib_module_names:
            continue
        tried.add(name)
        waiting += filter(None, [name.rpartition(".")[0]])
        spec = _find(name)
        if spec and spec.has_location and spec.origin and (top == package or not _is_installed(spec.origin)):
            found[name] = path = Path(spec.origin).absolute()
            if path.suffix == ".py":
                waiting += _imports(path.read_bytes(), spec.parent or "")
    return found


def import_fresh(name: str, files: Mapping[str, Path], sha256: str, *, again: bool) -> ModuleType:
    """Import `name` from its current sources, ignoring stale modules and cached bytecode."""
    before, version = _imported.get(name), f"{sha256} {sorted(files.items())}"
    if not again and before and before[0] == version and sys.modules.get(name) is before[1]:
        return before[1]
    for stale, path in files.items():
        if path.suffix == ".py":  # an extension cannot be loaded twice
            module = sys.modules.pop(stale, None)
            parent, _, child = stale.rpartition(".")
            if module and getattr(sys.modules.get(parent), child, None) is module:
                delattr(sys.modules[parent], child)
    finder = _FromSource(files)
    sys.meta_path.insert(0, finder)
    try:
        _imported[name] = version, importlib.import_module(name)
    finally:
        sys.meta_path.remove(finder)
    return _imported[name][1]


def _search_working_directory() -> None:
    """Put the working directory last on sys.path, and remove the previous one, which could shadow a law."""
    sys.path[:] = [place for place in sys.path if place is not _added[0]]
    _added[0] = str(Path.cwd())
    sys.path.append(_added[0])
    importlib.invalidate_caches()


class _Uncached(SourceFileLoader):
    """Ignores cached bytecode, whose timestamp is in whole seconds and so can hide a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _FromSource:
    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file = self._files.get(name)
        if file is None or file.suffix != ".py":
            return None
        return spec_from_file_location(name, file, loader=_Uncached(name, str(file)))


def _find(name: str) -> ModuleSpec | None:
    """Find a module's spec without importing its parent, as `importlib.util.find_spec` would."""
    parent = name.rpartition(".")[0]
    if not parent:
        specs = (finder.find_spec(name, None) for finder in sys.meta_path)
        return next(filter(None, specs), None)
    above = _find(parent)
    places = list(above.submodule_search_locations or ()) if above else []
    # Search by the last name alone, since a namespace package would look for its parent in sys.modules.
    found = PathFinder.find_spec(name.rpartition(".")[2], places) if places else None
    if found and found.has_location:
        return spec_from_file_location(name, found.origin)
    namespace = ModuleSpec(name, None, is_package=True)
    namespace.submodule_search_locations = [str(Path(place, name.rpartition(".")[2])) for place in places]
    return namespace if found else None


def _is_installed(origin: str) -> bool:
    path = Path(origin)
    return any(part in INSTALLED for part in path.parts) or path.is_relative_to(sysconfig.get_path("stdlib"))


@lru_cache(maxsize=256)
def _imports(source: bytes, package: str) -> list[str]:
    """List every imported name that may be a module, in functions too. Syntax errors are left for the import
    to report."""
    try:
        return list(imported_by(ast.walk(ast.parse(source)), package))
    except (SyntaxError, ValueError):
        return []


def imported_by(nodes: Iterable[ast.AST], package: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import that cannot be resolved
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
