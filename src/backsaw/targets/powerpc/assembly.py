"""Entry points, and the directives that surround the code."""

from backsaw.emit.output import TEXT, Output, Section
from backsaw.ir.types import I64, Type
from backsaw.machine.hooks import Assembly, InlineAssembly, ObjectFormat
from backsaw.mir.code import Instr, Symbol
from backsaw.mir.function import Function
from backsaw.mir.syntax import quote_name
from backsaw.mir.unit import Unit
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.abi import local_entry
from backsaw.targets.powerpc.addresses import GOT2_START
from backsaw.targets.powerpc.registers import R12, TOC, V

_GOT2 = Section(".got2", "aw")
_SKIPS_TWO_INSTRUCTIONS = 3 << 5  # how st_other tells where the local entry point is


class PowerPcAssembly(Assembly):
    jump = P.B
    widens_singles = True

    def __init__(self, word: Type, big_endian: bool, pic: bool, features: frozenset[str]) -> None:
        self.word = word
        self.big_endian = big_endian
        self.pic = pic
        self.features = features
        self.instructions = list(P.DECLARED)
        self.location_numbers = {register: 1124 + register.number for register in V}

    def object_format(self) -> ObjectFormat:
        from backsaw.targets.powerpc.object_format import PowerPcObjectFormat

        return PowerPcObjectFormat(self.word, self.big_endian, self.pic)

    def inline_assembly(self) -> InlineAssembly:
        from backsaw.targets.powerpc.inline_assembly import PowerPcInlineAssembly

        return PowerPcInlineAssembly(self.word, self.features)

    def begin_file(self, out: Output, unit: Unit) -> None:
        out.text('.machine\t"any"')  # each function may have its own CPU
        if self.word is I64:
            out.text(".abiversion\t2")
        elif self.pic:
            out.switch(_GOT2)
            out.align(4)
            out.label(GOT2_START)
            out.switch(TEXT)

    def enter_function(self, out: Output, function: Function) -> None:
        """Callers from other modules enter at the start, with that address in r12. Local ones have r2 already."""
        if self.word is not I64:
            return
        name = function.symbol.name
        if function.frame.uses_table:
            start, table = function.new_label("global").name, Symbol(".TOC.", I64, True)
            out.label(start)
            out.instruction(Instr(P.ADDIS, [TOC], [R12, table.but("{}@ha", 0, start)], None))
            out.instruction(Instr(P.ADDI, [TOC], [TOC, table.but("{}@l", 0, start)], None))
            out.text(f".localentry\t{quote_name(name)}, .-{start}")
            out.set_bits(name, other=_SKIPS_TWO_INSTRUCTIONS)
        if (entry := local_entry(function.symbol)) is not function.symbol:
            out.label(entry.name)
