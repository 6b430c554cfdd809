"""Prologues and epilogues. The word at the stack pointer always leads to the caller's frame."""

from backsaw.errors import Unsupported
from backsaw.frame.probes import probed_depth
from backsaw.frame.prologue import set_base_pointer
from backsaw.frame.saves import describe_saves, place_saves, transfer_saves
from backsaw.ir.types import F128, I32, I64, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.hooks import Frames
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Register, Symbol, Value, immediate
from backsaw.mir.directives import def_cfa, def_cfa_offset, frame_escape
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, round_up, signed
from backsaw.mir.ops import EFFECTS, STORES, Field, Op
from backsaw.stdlib import Iterable
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.abi import LINKAGE_32, LINKAGE_64, TOC_SLOT
from backsaw.targets.powerpc.addresses import GOT2_MIDDLE, GOT2_START, uses_got2
from backsaw.targets.powerpc.pseudos import LOAD_VECTOR, STORE_VECTOR, set_number, split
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
    V,
)

NEAR = 0x7FE0  # the largest frame that one instruction makes and undoes
RED_ZONE = 288  # bytes below the stack pointer that a 64-bit function may use
WORTH_MULTIPLE = 4  # registers, for stmw and lmw

# The CFA is the word at r1, wherever that has moved.
FOLLOW_CHAIN = frame_escape(bytes([0x0F, 3, 0x71, 0, 0x06]))

_GENERAL = frozenset(SAVED)
_INDEXED = {transfer.offset: transfer.indexed for transfer in P.TRANSFERS}


def _sets_got_pointer(function: Function) -> bool:
    return uses_got2(function) and function.frame.uses_table


def _is_far(function: Function) -> bool:
    """Such a frame is made and undone with the caller's stack pointer in r12."""
    frame = function.frame
    return frame.size > NEAR or frame.is_realigned or frame.is_dynamic or frame.probe_step > 0


class PowerPcFrames(Frames):
    frame_pointer = FRAME_POINTER
    base_pointer = BASE_POINTER
    moves_base_pointer = probes_stack = repeats_prologue = True
    scratch = (R0,)

    def __init__(self, word: Type) -> None:
        self.word = word
        self.load, self.store = (P.LD, P.STD) if word is I64 else (P.LWZ, P.STW)
        assert self.store.updating is not None
        self.push = self.store.updating  # lowers the stack pointer and stores a link there
        self.probe = Op("probe {rb}", [], [P.rb], 0, EFFECTS, size=12, expand=self._expand_probe)  # down to this limit
        self.linkage_size = LINKAGE_64 if word is I64 else LINKAGE_32
        if word is I64:
            self.described_as = {KEPT_FIELDS: [(field, 0) for field in (KEPT_FIELDS, *OTHER_KEPT_FIELDS)]}

    def reserved(self, function: Function) -> list[Register]:
        return [GOT_POINTER] if _sets_got_pointer(function) else []

    def table_pointers(self, function: Function) -> list[Register]:
        return [TOC] if self.word is I64 else self.reserved(function)

    def clear(self, e: Emitter, registers: list[Register]) -> None:
        """A float's zero comes from memory, in a frame of its own."""
        floats = [register for register in registers if register in F]
        for register in registers:
            if register in V:
                e.emit(CLEAR_VECTOR, register)
            elif register in R:
                e.emit(P.LI, register, 0)
        if floats:
            e.emit(self.push, SP, SP, SP, -48)
            e.directive(def_cfa_offset(48))
            e.emit(P.LI, R0, 0)
            e.emit(P.STW.offset, R0, SP, 32)
            for register in floats:
                e.emit(P.LFS.offset, register, SP, 32)
            e.emit(P.ADDI, SP, SP, 48)
            e.directive(def_cfa_offset(0))

    def allows_shrink_wrapping(self, function: Function) -> bool:
        return not _is_far(function)

    def plan(self, function: Function, body_size: int) -> None:
        frame = function.frame
        if function.base_pointer is not BASE_POINTER and frame.has_builtin_setjmp:
            raise Unsupported("__builtin_setjmp beside a dynamic stack needs r29, which inline assembly takes")
        saved = {*frame.saved, *([GOT_POINTER, LR] if _sets_got_pointer(function) else [])}
        if frame.has_calls:
            saved.add(LR)
        if self._saves_multiple(saved):
            saved.update(R[min(register.number for register in _GENERAL & saved) :])
        frame.saved = [register for register in function.callee_saved.registers if register in saved]
        place_saves(function, [register for register in frame.saved if register is not LR])
        frame.save_offsets[LR] = self.linkage_size // 2
        if not body_size and (saved or frame.reserved_top or frame.needs_frame_pointer):
            frame.save_size += self.linkage_size
        depth = round_up(body_size + frame.save_size, 16)
        is_leaf = not (frame.has_calls or frame.needs_frame_pointer or frame.reserved_top or frame.probe_step)
        if (
            self.word is I64
            and is_leaf
            and depth - self.linkage_size <= RED_ZONE
            and "noredzone" not in function.source.attributes
        ):
            for slot in frame.slots:
                slot.offset -= depth
            frame.save_size = -body_size  # so the stack pointer stays where it is

    def _saves_multiple(self, saved: Iterable[Register]) -> bool:
        return self.word is I32 and len(_GENERAL.intersection(saved)) >= WORTH_MULTIPLE

    def _transfer(self, e: Emitter, base: Register, depth: int, loads: bool) -> None:
        """Saves or restores, given how far below the stack pointer at entry `base` is."""
        frame = e.function.frame
        singly = [register for register in frame.saved if register is not LR and register is not KEPT_FIELDS]
        if self._saves_multiple(singly):
            first = [register for register in singly if register in _GENERAL][-1]
            e.emit(P.LMW if loads else P.STMW, first, base, depth + frame.save_offsets[first])
            singly = [register for register in singly if register.type is not I32]
        transfer_saves(e, singly, base, depth, loads)
        if KEPT_FIELDS in frame.saved and loads:
            e.emit(P.LWZ.offset, R0, base, depth + frame.save_offsets[KEPT_FIELDS])
            e.emit(P.RESTORE_FIELDS, R0)
        elif KEPT_FIELDS in frame.saved:
            e.emit(P.MFCR, R0)
            e.emit(P.STW.offset, R0, base, depth + frame.save_offsets[KEPT_FIELDS])
        describe_saves(e, frame.saved, loads)

    def prologue(self, e: Emitter) -> None:
        function, frame = e.function, e.function.frame
        if LR in frame.saved:
            e.emit(P.MFLR, R0)
            e.emit(self.store.offset, R0, SP, frame.save_offsets[LR])
        base, depth = (R12, 0) if _is_far(function) else (SP, frame.size)
        if base is R12:
            self._make_far_frame(e)
        elif frame.size:
            e.emit(self.push, SP, SP, SP, -frame.size)
            e.directive(def_cfa_offset(frame.size))
        self._transfer(e, base, depth, loads=False)
        if frame.needs_frame_pointer:
            e.emit(P.ADDI, FRAME_POINTER, base, depth)
            e.directive(def_cfa(FRAME_POINTER, 0))
        set_base_pointer(e)
        if frame.table_home:
            e.emit(P.STD.offset, TOC, SP, TOC_SLOT)
        if _sets_got_pointer(function):
            e.emit(SET_GOT_POINTER, GOT_POINTER)

    def _make_far_frame(self, e: Emitter) -> None:
        frame = e.function.frame
        e.emit(P.MR, R12, SP)
        depth = probed_depth(e.function, frame.size)
        if depth:
            e.emit(self.push, SP, SP, SP, -frame.probe_step)
            e.directive(FOLLOW_CHAIN)
        if depth > frame.probe_step:
            set_number(e, R0, -depth)
            e.emit(P.ADD, R0, R0, R12)
            e.emit(self.probe, R0)
        set_number(e, R0, depth - frame.size)
        if frame.is_realigned:
            zeros = frame.align.bit_length() - 1
            e.emit(P.ADD, R0, R0, SP)
            if self.word is I64:
                e.emit(P.RLDICR, R0, R0, 0, 63 - zeros)
            else:
                e.emit(P.RLWINM, R0, R0, 0, 0, 31 - zeros)
            e.emit(P.SUBF, R0, SP, R0)
        e.emit(P.STDUX if self.word is I64 else P.STWUX, SP, R12 if depth else SP, SP, R0)
        e.directive(FOLLOW_CHAIN if frame.is_realigned else def_cfa(SP, frame.size))

    def _expand_probe(self, e: Emitter, instr: Instr) -> None:
        """Each probe is a link to the caller's frame."""
        loop = e.start(e.new_block())
        e.emit(self.push, SP, R12, SP, -e.function.frame.probe_step)
        e.emit(P.CMPD if self.word is I64 else P.CMPW, SP, instr.args[0])
        e.emit(P.BRANCH_IF[P.EQ][0], loop)
        e.start(e.new_block())

    def epilogue(self, e: Emitter, leaving: Instr) -> None:
        frame = e.function.frame
        assert not frame.popped_by(leaving), "the linkage area cannot move"
        base, distance = (R12, 0) if _is_far(e.function) else (SP, frame.size)
        if base is R12:
            e.emit(self.load.offset, R12, SP, 0)
        if LR in frame.saved:
            e.emit(self.load.offset, R0, base, distance + frame.save_offsets[LR])
            e.emit(P.MTLR, R0)
        if frame.needs_frame_pointer:
            e.directive(FOLLOW_CHAIN if base is R12 else def_cfa(SP, distance))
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
        elif instr.op in (LOAD_VECTOR, STORE_VECTOR, P.LXV, P.STXV):
            set_number(e, R0, offset)
            instr.op = P.LVX if instr.defs else P.STVX
            instr.args[index : index + 2] = [base, R0]
        elif instr.op.is_added:
            raise Unsupported(f"the frame is too large for `{instr.op.name}` to reach its spills")
        elif offset + 0x8000 != signed(offset + 0x8000, 32) or offset != signed(offset, 32):
            set_number(e, R0, signed(offset, self.word.bits))
            instr.op, instr.args = P.ADD, [base, R0]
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


def _expand_move(e: Emitter, instr: Instr) -> None:
    e.emit(P.STDUX if e.function.word is I64 else P.STWUX, SP, FRAME_POINTER, SP, instr.args[0])


MOVE_STACK = Op("move.stack {rb}", [], [P.rb], 0, STORES | EFFECTS, expand=_expand_move)
_thrice = Field("vt", [(0, 5, 21), (0, 5, 16), (0, 5, 11)], type=F128)
CLEAR_VECTOR = Op("vxor %{vt}, %{vt}, %{vt}", [_thrice], [], 4 << 26 | 1220)


def move_stack_pointer(b: Legalizer, instr: Instr) -> list[Value]:
    """One instruction moves it and links to the caller's frame, so that the chain is whole at every moment."""
    b.function.frame.is_dynamic = True
    if instr.op is G.ALLOCATE:
        align = instr.args[1].number
        slack = max(align - 16, 0)
        distance = b.negate(b.and_(b.add(instr.args[0], slack + 15), -16))
    else:
        distance = b.sub(instr.args[0], b.read(SP, b.word))
    b.insert(b.make(MOVE_STACK, [SP], [distance, SP]))
    if b.word is I64:
        b.store_aligned(b.read(TOC, I64), b.add(b.read(SP, I64), TOC_SLOT))
    if instr.op is not G.ALLOCATE:
        return []
    start = b.build(G.COPY, b.word, [b.function.frame.dynamic.address(b.word)])
    return [b.and_(b.add(start, align - 1), -align) if slack else start]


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
