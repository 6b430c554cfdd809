"""Prologues and epilogues. The word at the stack pointer always leads to the caller's frame."""

from typing import NamedTuple

from backsaw.emit.directives import def_cfa, def_cfa_offset, saved_at
from backsaw.ir.types import I32, I64, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.mir.code import Instr, Register, Symbol, Value, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up
from backsaw.mir.ops import Op
from backsaw.target.hooks import Frames
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.abi import LINKAGE_32, LINKAGE_64, SAVES_TOC
from backsaw.targets.powerpc.addresses import GOT2_MIDDLE, GOT2_START, USES_TABLE, uses_got2
from backsaw.targets.powerpc.pseudos import set_number, split
from backsaw.targets.powerpc.registers import (
    BASE_POINTER,
    FRAME_POINTER,
    GOT_POINTER,
    KEPT_FIELDS,
    LR,
    OTHER_KEPT_FIELDS,
    R0,
    R12,
    SAVED,
    SP,
    TOC,
    F,
    R,
)

NEAR = 0x7FE0  # the largest frame that one instruction makes and undoes
RED_ZONE = 288  # bytes below the stack pointer that a 64-bit function may use
TOC_SLOT = 24
WORTH_MULTIPLE = 4  # registers, for stmw and lmw

_INDEXED = {transfer.offset: transfer.indexed for transfer in P.TRANSFERS}


class Save(NamedTuple):
    register: Register
    offset: int  # from the stack pointer at entry


def _sets_got_pointer(function: Function) -> bool:
    return uses_got2(function) and USES_TABLE in function.notes


def _is_far(function: Function) -> bool:
    """Such a frame is made and undone with the caller's stack pointer in r12."""
    frame = function.frame
    return frame.size > NEAR or frame.is_realigned or frame.is_dynamic


class PowerPcFrames(Frames):
    frame_pointer = FRAME_POINTER
    base_pointer = BASE_POINTER

    def __init__(self, word: Type) -> None:
        self.word = word
        self.size = word.bits // 8
        self.load, self.store = (P.LD, P.STD) if word is I64 else (P.LWZ, P.STW)
        self.linkage_size = LINKAGE_64 if word is I64 else LINKAGE_32

    def reserved(self, function: Function) -> list[Register]:
        return [GOT_POINTER] if _sets_got_pointer(function) else []

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not _is_far(function)

    def plan(self, function: Function, body_size: int) -> None:
        frame = function.frame
        saved = {*frame.saved, *([GOT_POINTER, LR] if _sets_got_pointer(function) else [])}
        if frame.has_calls:
            saved.add(LR)
        if self._saves_multiple(list(saved)):
            saved.update(R[min(register.number for register in saved if register in SAVED) :])
        frame.saved = [register for register in function.callee_saved.registers if register in saved]
        saves = self._saves(function)
        frame.save_size = -saves[-1].offset - frame.reserved_top if saves else 0
        if not body_size and (saved or frame.reserved_top or frame.needs_frame_pointer):
            frame.save_size += self.linkage_size
        depth = round_up(body_size + frame.save_size, 16)
        is_leaf = not frame.has_calls and not frame.needs_frame_pointer and not frame.reserved_top
        if (
            self.word is I64
            and is_leaf
            and depth - self.linkage_size <= RED_ZONE
            and "noredzone" not in function.source.attributes
        ):
            for slot in frame.slots:
                slot.offset -= depth
            frame.save_size = -body_size  # so the stack pointer stays where it is

    def _saves_multiple(self, saved: list[Register]) -> bool:
        return self.word is I32 and sum(register in SAVED for register in saved) >= WORTH_MULTIPLE

    def _saves(self, function: Function) -> list[Save]:
        saves = []
        depth = function.frame.reserved_top
        for register in function.frame.saved:
            if register is not LR:
                depth += self.size if register.type is I32 else 8
                saves.append(Save(register, -depth))
        return saves

    def _transfer(self, e: Emitter, base: Register, distance: int, loads: bool) -> None:
        """Saves or restores, given how far below the stack pointer at entry `base` is."""
        saves = self._saves(e.function)
        general = (self.load if loads else self.store).offset
        if self._saves_multiple(e.function.frame.saved):
            lowest = [save for save in saves if save.register in SAVED][-1]
            e.emit(P.LMW if loads else P.STMW, lowest.register, base, distance + lowest.offset)
            saves = [save for save in saves if save.register not in SAVED]
        for register, offset in saves:
            if register is not KEPT_FIELDS:
                op = (P.LFD if loads else P.STFD).offset if register in F else general
                e.emit(op, register, base, distance + offset)
            elif loads:
                e.emit(P.LWZ.offset, R0, base, distance + offset)
                e.emit(P.RESTORE_FIELDS, R0)
            else:
                e.emit(P.MFCR, R0)
                e.emit(P.STW.offset, R0, base, distance + offset)

    def prologue(self, e: Emitter) -> None:
        function, frame = e.function, e.function.frame
        if LR in frame.saved:
            e.emit(P.MFLR, R0)
            e.emit(self.store.offset, R0, SP, self.linkage_size // 2)
        base, distance = (R12, 0) if _is_far(function) else (SP, frame.size)
        if base is R12:
            self._make_far_frame(e)
        elif frame.size:
            assert self.store.updating is not None
            e.emit(self.store.updating, SP, SP, SP, -frame.size)
            e.directive(def_cfa_offset(frame.size))
        self._transfer(e, base, distance, loads=False)
        if LR in frame.saved:
            e.directive(saved_at(LR, self.linkage_size // 2))
        for register, offset in self._saves(function):
            for named in [register, *OTHER_KEPT_FIELDS] if register is KEPT_FIELDS and self.word is I64 else [register]:
                e.directive(saved_at(named, offset))
        if frame.needs_frame_pointer:
            e.emit(P.ADDI, FRAME_POINTER, base, distance)
            e.directive(def_cfa(FRAME_POINTER, 0))
        elif base is R12:
            e.directive(def_cfa(SP, frame.size))
        if frame.is_dynamic:
            e.emit(P.MR, BASE_POINTER, SP)
        if SAVES_TOC in function.notes:
            e.emit(P.STD.offset, TOC, SP, TOC_SLOT)
        if _sets_got_pointer(function):
            e.emit(SET_GOT_POINTER, GOT_POINTER)

    def _make_far_frame(self, e: Emitter) -> None:
        frame = e.function.frame
        e.emit(P.MR, R12, SP)
        e.directive(def_cfa(R12, 0))
        set_number(e, R0, -frame.size)
        if frame.is_realigned:
            zeros = frame.align.bit_length() - 1
            e.emit(P.ADD, R0, R0, SP)
            if self.word is I64:
                e.emit(P.RLDICR, R0, R0, 0, 63 - zeros)
            else:
                e.emit(P.RLWINM, R0, R0, 0, 0, 31 - zeros)
            e.emit(P.SUBF, R0, SP, R0)
        e.emit(P.STDUX if self.word is I64 else P.STWUX, SP, SP, SP, R0)

    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        frame = e.function.frame
        assert not frame.popped_by(leaving), "the linkage area cannot move"
        base, distance = (R12, 0) if _is_far(e.function) else (SP, frame.size)
        if base is R12:
            e.emit(self.load.offset, R12, SP, 0)
        if LR in frame.saved:
            e.emit(self.load.offset, R0, base, distance + self.linkage_size // 2)
            e.emit(P.MTLR, R0)
        if frame.needs_frame_pointer:
            e.directive(def_cfa(base, distance))
        self._transfer(e, base, distance, loads=True)
        if frame.size:
            e.emit(P.ADDI, SP, base, distance)
            e.directive(def_cfa(SP, 0))
        e.append(leaving)

    def far_access(self, e: Emitter, instr: Instr, index: int, base: Register, offset: int) -> None:
        if instr.op in _INDEXED:
            set_number(e, R0, offset)
            instr.op = _INDEXED[instr.op]
            instr.args[index : index + 2] = [base, R0]
        else:
            high, low = split(offset)
            e.emit(P.ADDIS, instr.result, base, high)
            instr.op, instr.args = P.ADDI, [instr.result, immediate(low)]
        e.append(instr)


def _expand_got_pointer(e: Emitter, instr: Instr) -> None:
    e.emit(P.READ_PC)
    here = e.label("pc").name
    middle = Symbol(GOT2_START, I32, True)
    e.emit(P.MFLR, GOT_POINTER)
    e.emit(P.ADDIS, GOT_POINTER, GOT_POINTER, middle.but("{}@ha", GOT2_MIDDLE, here))
    e.emit(P.ADDI, GOT_POINTER, GOT_POINTER, middle.but("{}@l", GOT2_MIDDLE, here))


SET_GOT_POINTER = Op("set.got {rt}", [P.rt], size=16, expand=_expand_got_pointer)


def move_stack_pointer(b: Legalizer, instr: Instr) -> list[Value]:
    """Wherever it comes to stand, the link to the caller's frame and the saved TOC pointer must be."""
    results = b.default(instr)
    b.store_aligned(b.read(FRAME_POINTER, b.word), b.read(SP, b.word))
    if b.word is I64:
        b.store_aligned(b.read(TOC, I64), b.add(b.read(SP, I64), TOC_SLOT))
    return results


def _enclosing_frame(b: Legalizer, depth: int) -> Value:
    b.function.frame.needs_frame_pointer = True
    frame = b.read(SP, b.word)
    for _ in range(depth):
        frame = b.load_aligned(b.word, frame)
    return frame


def frame_address(b: Legalizer, instr: Instr) -> Value:
    return _enclosing_frame(b, instr.args[0].number)


def return_address(b: Legalizer, instr: Instr) -> Value:
    """A function saves it in its caller's frame."""
    b.function.frame.has_calls = True
    caller = _enclosing_frame(b, instr.args[0].number + 1)
    return b.load_aligned(b.word, b.add(caller, b.target.frames.linkage_size // 2))
