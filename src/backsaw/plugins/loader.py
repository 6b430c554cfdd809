"""Finds and runs plug-ins, and reports whatever goes wrong in one at its own line.

A plug-in has `extend(target)`, which is called for every target that is built, or `ARCHITECTURE` and `build(options)`.
"""

from __future__ import annotations

import os
import re
import sys
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from itertools import chain
from types import FrameType, ModuleType

from backsaw import targets
from backsaw.errors import CheckFailed, CompileError, Unsupported
from backsaw.machine.options import Options
from backsaw.machine.target import Target
from backsaw.mir.ops import WITNESS, Op
from backsaw.plugins.foreign import foreign_instructions, isas_fault, isas_imported_in, machine_ops, text_of
from backsaw.plugins.validate import faults, is_on_vectors
from backsaw.tune.indexing import step_in_accesses

ENTRY_POINT_GROUP = "backsaw.plugins"
_DECLARING = re.compile(r"(?!backsaw\.).*|backsaw\.(mir\.ops|plugins\.\w+|targets\.(custom|\w+\.instructions))")
Places = dict[object, tuple[str, int]]  # the file and line of each declaration


def with_sources(options: Options) -> Options:
    """Reads the plug-in files once, so that every worker runs the same text, even on another machine."""
    if options.plugin_sources:
        return options
    names = list({os.path.realpath(name): name for name in options.plugins}.values())
    return options._replace(plugins=tuple(names), plugin_sources=tuple(_read(name) for name in names))


def _read(name: str) -> bytes | None:
    if not (name.endswith(".py") or os.sep in name or os.path.isfile(name)):
        return None
    try:
        with open(name, "rb") as file:
            return file.read()
    except OSError as error:
        raise CompileError(f"cannot read the plug-in: {error.strerror}", name) from None


def _module_name(name: str, source: bytes | None) -> str:
    if source is not None:
        return f"backsaw_plugin_{zlib.crc32(os.fsencode(name) + source):08x}"
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry.module
    raise CompileError(f"no file and no installed plug-in is named {name!r}")


class Plugin:
    def __init__(self, name: str, source: bytes | None) -> None:
        self.name = name
        module_name = _module_name(name, source)
        self.package = module_name.partition(".")[0]
        self.places: Places = {}
        with self.running(self.places):
            if source is None:
                self.module = import_module(module_name)
            else:
                self.module = sys.modules[module_name] = ModuleType(module_name)  # dataclasses look for it there
                self.module.__file__ = name
                exec(compile(source, name, "exec", dont_inherit=True), vars(self.module))
        self.text = text_of(self.module, source)
        self.architecture: str = getattr(self.module, "ARCHITECTURE", "")
        if not hasattr(self.module, "build" if self.architecture else "extend"):
            raise CompileError("a plug-in defines extend(target), or ARCHITECTURE and build(options)", name)

    def check_isas(self, triple: str) -> None:
        if hasattr(self.module, "ISAS") and (fault := isas_fault(self.module.ISAS, triple)):
            line = next((at for at, text in enumerate(self.text.splitlines(), 1) if text.startswith("ISAS")), 0)
            raise CompileError(fault, self.module.__file__ or self.name, line, 1)

    def owns(self, frame: FrameType) -> bool:
        return str(frame.f_globals.get("__name__")).partition(".")[0] == self.package

    @contextmanager
    def running(self, places: Places) -> Iterator[None]:
        """Notes the line of each declaration, and gives a line to each error."""

        outer = WITNESS.get()

        def note(declared: object) -> None:
            if outer is not None:
                outer(declared)
            for frame, line in traceback.walk_stack(sys._getframe()):
                if self.owns(frame):
                    places[declared] = (frame.f_code.co_filename, line)
                if self.owns(frame) or frame.f_code.co_name == "<module>":  # what it imports is not its own
                    return

        token = WITNESS.set(note)
        try:
            yield
        except SyntaxError as error:
            raise CompileError(error.msg, error.filename or self.name, error.lineno or 0, error.offset or 1) from error
        except (Exception, SystemExit) as error:
            raise self.located(error) or CompileError(_describe(error), self.name) from error
        finally:
            WITNESS.reset(token)

    def located(self, error: BaseException) -> CompileError | None:
        """The error at the innermost of this plug-in's lines that it passed, if it passed any."""
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            if self.owns(frame):
                return CompileError(_describe(error), frame.f_code.co_filename, line, 1)
        return None


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Unsupported) else f"{type(error).__name__}: {error}"


_load = lru_cache(maxsize=64)(Plugin)


def _plugins_of(options: Options) -> list[Plugin]:
    options = with_sources(options)
    return [_load(name, source) for name, source in zip(options.plugins, options.plugin_sources, strict=True)]


def build(options: Options) -> Target:
    plugins = _plugins_of(options)
    places: Places = {declared: place for plugin in plugins for declared, place in plugin.places.items()}
    architecture = options.triple.partition("-")[0]
    for plugin in reversed(plugins):
        if plugin.architecture and re.fullmatch(plugin.architecture, architecture):
            with plugin.running(places):
                target: Target = plugin.module.build(options)
                if not isinstance(target, Target):
                    raise Unsupported("build(options) must return a Target")
            break
    else:
        target = targets.build(options)
    own_instructions = len(target.assembly.instructions)
    for plugin in plugins:
        if hasattr(plugin.module, "extend"):
            _extend(target, plugin, places)
    for declared, fault in chain(faults(target, places, own_instructions), _add_vectors(target, places)):
        file, line = places.get(declared, (plugins[-1].name, 0))
        raise CompileError(fault, file, line, 1)
    return target


def _add_vectors(target: Target, places: Places) -> Iterator[tuple[object, str]]:
    """Gives the faults, if there are any."""
    if patterns := [pattern for pattern in target.patterns.all() if pattern in places and is_on_vectors(pattern)]:
        from backsaw.plugins.vectors import add_vector_patterns

        yield from add_vector_patterns(target, patterns)


def _extend(target: Target, plugin: Plugin, places: Places) -> None:
    plugin.check_isas(target.options.triple)
    before = machine_ops(target, places)
    with plugin.running(places):
        plugin.module.extend(target)
    added = {op: user for op, user in machine_ops(target, places).items() if op not in before}
    target.plugin_ops |= {*added, *(op for op in places if isinstance(op, Op) and not op.generic)} - before.keys()
    addressing = target.patterns.addressing
    if (addressing.before or addressing.after) and all(each.run is not step_in_accesses for each in target.additions):
        target.add_pass("sink", step_in_accesses, "index")
    if plugin.architecture:
        return
    guessed = set() if hasattr(plugin.module, "ISAS") else isas_imported_in(plugin.text)
    for op, fault in foreign_instructions(target, added, guessed):
        file, line = places.get(op) or places.get(added[op]) or (plugin.name, 0)
        raise CompileError(fault, file, line, 1)


def is_running_plugin(options: Options) -> bool:
    """Whether a plug-in's own code made the present call, perhaps through a target's helper, such as `r_type`."""
    plugins = _plugins_of(options)
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if any(plugin.owns(frame) for plugin in plugins):
            return True
        if frame.f_code.co_name == "<module>" or not _DECLARING.fullmatch(frame.f_globals["__name__"]):
            break
    return False


def blame(error: BaseException, options: Options) -> None:
    """If the error came through a plug-in's pass or rule, raises it again as that plug-in's."""
    if not isinstance(error, (CompileError, CheckFailed, MemoryError)):
        for plugin in _plugins_of(options):
            if (located := plugin.located(error)) is not None:
                raise located from error


@contextmanager
def blaming(options: Options) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        blame(error, options)
        raise
