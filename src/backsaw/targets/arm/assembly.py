"""Jumps, and the directives and attributes that say which core the code is for."""

from backsaw.emit.output import Output, Section
from backsaw.mir.code import Block
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.unit import Unit
from backsaw.target.hooks import Assembly, InlineAssembly, ObjectFormat
from backsaw.targets.arm.features import Core
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import LR
from backsaw.targets.arm.unwind import write_unwinding

_ATTRIBUTES = Section(".ARM.attributes", "", "0x70000003")
_CPU_ARCHITECTURES = {"armv5te": 4, "armv6": 6, "armv6kz": 7, "armv6t2": 8, "armv6k": 9, "armv6-m": 12}
_CPU_ARCHITECTURES |= {"armv7-a": 10, "armv7-r": 10, "armv7-m": 10, "armv7e-m": 13, "armv8-a": 14}
_CPU_TAG, _PROFILE_TAG, _A32_TAG, _THUMB_TAG, _FPU_TAG, _NEON_TAG = 6, 7, 8, 9, 10, 12
_DENORMAL_TAG, _NUMBER_MODEL_TAG, _NEEDS_ALIGN_TAG, _KEEPS_ALIGN_TAG, _VFP_ARGUMENTS_TAG = 20, 23, 24, 25, 28


def _fpu(core: Core) -> str:
    if core.vfp < 3:
        return "vfpv2" if core.vfp else "softvfp"
    if core.has_neon:
        return "neon-vfpv4" if core.vfp == 4 else "neon"
    if core.has_doubles:
        return f"vfpv{core.vfp}-d16"
    return "fpv4-sp-d16" if core.vfp == 4 else "vfpv3xd"


def _select(out: Output, core: Core) -> None:
    out.text(f".arch\t{core.architecture.replace('v6-m', 'v6s-m')}")
    if core.divides and core.architecture in ("armv7-a", "armv7-r"):
        out.text(".arch_extension\tidiv")
    out.text(f".fpu\t{_fpu(core)}")
    out.text(".thumb" if core.thumb else ".arm")


def _core_attributes(core: Core) -> dict[int, int]:
    """What an assembler derives from `.arch` and `.fpu`."""
    profile = core.architecture.partition("-")[2].upper()
    attributes = {_CPU_TAG: _CPU_ARCHITECTURES[core.architecture], _PROFILE_TAG: ord(profile or "\0")}
    attributes |= {_A32_TAG: int(not core.is_microcontroller), _THUMB_TAG: 1 + core.has_thumb2}
    return attributes | {_FPU_TAG: {0: 0, 2: 2, 3: 4, 4: 6}[core.vfp] - core.has_neon, _NEON_TAG: int(core.has_neon)}


class ArmAssembly(Assembly):
    type_sigil = "%"
    uses_cfi = False

    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self.core = isa.core
        self.jump = isa.jump
        self.branch_bias = isa.pc_offset
        self.function_align = 2 if isa.core.thumb else 4
        self.instructions = isa.declared

    def spell(self, bits: int, size: int) -> str:
        return f".inst{('.n' if size == 2 else '.w') if self.core.thumb else ''}\t{bits:#x}"

    def object_format(self) -> ObjectFormat:
        from backsaw.targets.arm.object_format import ArmObjectFormat

        return ArmObjectFormat(self.isa)

    def inline_assembly(self) -> InlineAssembly:
        from backsaw.targets.arm.inline_assembly import ArmInlineAssembly

        return ArmInlineAssembly(self.isa)

    def far_jump(self, e: Emitter, to: Block) -> None:
        from backsaw.targets.arm.narrow import Thumb1

        if isinstance(self.isa, Thumb1) and LR in e.function.frame.saved:
            e.emit(self.isa.far_jump, to)
        else:
            super().far_jump(e, to)

    def begin_file(self, out: Output, unit: Unit) -> None:
        attributes = {_DENORMAL_TAG: 1, _NUMBER_MODEL_TAG: 3, _NEEDS_ALIGN_TAG: 1, _KEEPS_ALIGN_TAG: 1}
        attributes[_VFP_ARGUMENTS_TAG] = int(self.core.hard_float)
        out.text(".syntax\tunified")
        out.text(".cfi_sections\t.debug_frame")
        _select(out, self.core)
        for tag, value in attributes.items():
            out.text(f".eabi_attribute\t{tag}, {value}")
        if not out.is_text:
            from backsaw.emit.attributes import write_attributes

            attributes = _core_attributes(self.core) | attributes
            write_attributes(out, _ATTRIBUTES, "aeabi", [(tag, value) for tag, value in attributes.items() if value])

    def _file_core(self, function: Function) -> Core:
        assembly = function.unit.target.assembly
        assert isinstance(assembly, ArmAssembly)
        return assembly.core

    def begin_function(self, out: Output, function: Function) -> None:
        if self.core != self._file_core(function):
            _select(out, self.core)
        if self.core.thumb:
            out.text(".thumb_func")
            out.set_bits(function.symbol.name, value=1)
        else:
            out.text(".arm")

    def enter_function(self, out: Output, function: Function) -> None:
        if function.target.options.exception_model != "sjlj":
            out.text(".fnstart")

    def end_function(self, out: Output, function: Function) -> None:
        if function.target.options.exception_model == "sjlj":
            from backsaw.exceptions import sjlj

            sjlj.write_table(out, function)
        else:
            write_unwinding(out, function)
        if self.core != self._file_core(function):
            _select(out, self._file_core(function))
