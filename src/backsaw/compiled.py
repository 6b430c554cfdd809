"""Finds the modules that mypyc has compiled, if it has. They lie in one library, and `loader.c` starts them."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

from backsaw.stdlib import ModuleType, Sequence

MODULES: frozenset[str] = frozenset()
PACKAGES: frozenset[str] = frozenset()  # those of the core whose own file has no code, and need not be read
SOURCES: frozenset[str] = frozenset()  # the interpreted modules, which need no search either
REGEXES: dict[tuple[int, str], bytes] = {}  # see backsaw.regexes


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if path is None or not (name in MODULES or name in PACKAGES or name in SOURCES):
            return None
        place = f"{path[0]}/{name.rpartition('.')[2]}"
        if name in SOURCES:
            spec = ModuleSpec(name, SourceFileLoader(name, f"{place}.py"), origin=f"{place}.py")
            spec.has_location = True
        else:
            spec = ModuleSpec(name, self)  # type: ignore[arg-type]
            spec.submodule_search_locations = [place] if name in PACKAGES else None
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return start(spec.name) if spec.name in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        """Creating it ran it."""


def prefer_source() -> None:
    """Has the core run as plain Python. It must come before any of the core is imported."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]


try:
    from backsaw._loader import contents, start
except ModuleNotFoundError:
    pass
else:
    MODULES, PACKAGES, SOURCES, REGEXES = contents()
    sys.meta_path.insert(0, _Finder())
