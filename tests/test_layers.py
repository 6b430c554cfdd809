"""Imports point one way, wherever in a file they stand."""

import ast
import graphlib
from functools import cache

from tests.harness.build import ROOT

SOURCE = ROOT / "src"
# Each room may import those before it.
ROOMS = """stdlib compiled regexes errors tools ir requests mir machine target frame legalize translate optimize select
    vectors tune regalloc late emit check targets pipeline meanings plugins driver host suggest explain prover soundness
    verification library cli __main__""".split()  # noqa: SIM905
# A function knows its target, and a target holds each stage's rules; these name the types and import nothing.
ANNOTATIONS = {("mir", "machine"), ("machine", "legalize"), ("machine", "select"), ("machine", "emit"), ("mir", "emit")}
ANNOTATIONS |= {("machine", "late")}


def module_of(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


def room_of(module):
    return module.split(".")[1]


def imported(node, modules, is_annotation=False):
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            inner = f"{node.module}.{alias.name}"
            yield inner if inner in modules else node.module, is_annotation
    elif isinstance(node, ast.Import):
        yield from ((alias.name, is_annotation) for alias in node.names)
    is_guard = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in ast.iter_child_nodes(node):
        yield from imported(child, modules, is_annotation or (is_guard and child in node.body))


@cache
def imports():
    """Each importer, what it imports, and whether only for annotations. The package's own file is its front door."""
    modules = {module_of(path): path for path in (SOURCE / "backsaw").rglob("*.py") if module_of(path) != "backsaw"}
    return [
        (module, other, is_annotation)
        for module, path in modules.items()
        for other, is_annotation in imported(ast.parse(path.read_text()), modules)
        if other in modules
    ]


def test_rooms_import_only_earlier_rooms():
    assert [
        f"{module} imports {other}"
        for module, other, is_annotation in imports()
        if ROOMS.index(room_of(other)) > ROOMS.index(room_of(module))
        and not (is_annotation and (room_of(module), room_of(other)) in ANNOTATIONS)
    ] == []


def test_no_module_is_in_a_circle():
    graph = {}
    for module, other, is_annotation in imports():
        graph.setdefault(module, set()).update([] if is_annotation else [other])
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 200


def test_the_core_names_no_target_and_no_target_names_another():
    def isa_of(module):
        parts = module.split(".")
        return parts[2] if parts[1] == "targets" and (SOURCE / "/".join(parts[:3])).is_dir() and parts[2:] else ""

    assert [(module, other) for module, other, _ in imports() if isa_of(other) not in ("", isa_of(module))] == []


def test_the_prover_shares_only_the_parser_with_the_compiler():
    used = {room_of(other) for module, other, _ in imports() if room_of(module) == "prover"}
    assert used <= {"prover", "errors", "tools", "ir"}
