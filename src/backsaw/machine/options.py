"""The choices that a command line or a caller makes."""

from __future__ import annotations

from backsaw.requests.triple import parse_triple
from backsaw.stdlib import NamedTuple


class Options(NamedTuple):
    """Empty text leaves a choice to the module or the target."""

    triple: str = ""
    architecture: str = ""
    cpu: str = ""
    features: str = ""  # as in "+m,-c"; later ones win
    abi: str = ""
    float_abi: str = ""
    relocation_model: str = ""
    code_model: str = ""
    exception_model: str = ""
    level: int = 2
    filetype: str = "asm"
    function_sections: bool = False
    data_sections: bool = False
    frame_pointer: str = ""
    zeros_in_data: bool = False  # and not in .bss
    merges_variables: bool = True  # see mir.groups
    emulated_tls: bool = False  # for the JIT: a thread-local's symbol names the record that libgcc's emutls takes
    stack_size_section: bool = False
    stack_usage: bool = False  # the report lists each function's frame
    include_paths: tuple[str, ...] = ()  # for .include and .incbin
    assembler_flags: tuple[str, ...] = ()  # with any, an assembler makes the object
    verify: bool = False
    print_after_all: bool = False
    start_after: str = ""
    stop_after: str = ""
    run_pass: str = ""
    plugins: tuple[str, ...] = ()  # files, or the names of entry points
    plugin_sources: tuple[bytes | None, ...] = ()  # the driver reads each file once
    tune: str = ""  # the core to schedule for, if not `cpu`
    witness: bool = False  # adds a section for the prover; see emit.witness

    @property
    def pic(self) -> bool:
        return self.relocation_model == "pic"

    @property
    def system(self) -> str:
        """The triple's, without a version: "linux", say. Bare metal is "none", "unknown" or empty."""
        return parse_triple(self.triple).system

    @property
    def environment(self) -> str:
        """Likewise: "gnueabihf", say."""
        return parse_triple(self.triple).environment


def apply_features(base: str, changes: str, implied: dict[str, str]) -> frozenset[str]:
    """The features in `base` after `changes`. `implied` lists, with spaces between, those that each one needs."""
    enabled: set[str] = set()

    def enable(name: str) -> None:
        enabled.add(name)
        for needed in implied.get(name, "").split():
            enable(needed)

    def disable(name: str) -> None:
        if name in enabled:
            enabled.remove(name)
            for other in [other for other in enabled if name in implied.get(other, "").split()]:
                disable(other)

    for name in base.split():
        enable(name)
    for change in filter(None, changes.split(",")):
        if change.startswith("-"):
            disable(change[1:])
        else:
            enable(change.removeprefix("+"))
    return frozenset(enabled)
