"""Spells functions as one string of numbered words, in which equal words do the same wherever they stand.

A word is an instruction, or a few that cannot be parted, such as those that count from one label:

    .Lpcrel: auipc a0, %pcrel_hi(x); addi a0, a0, %pcrel_lo(.Lpcrel)

Frame rules are in no word, so -g changes nothing.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.late.alike import is_marked_nomerge
from backsaw.late.islands import Literal, literal_key
from backsaw.late.outlining.liveness import Liveness
from backsaw.late.outlining.rules import CALLING, LEAVING, PLAIN, Outlining, Way
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import CONSTANT, EPILOGUE, PROLOGUE, Block, Instr, Register, Symbol, Value
from backsaw.mir.directives import FRAME_RULE, Directive
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, EFFECTS, RETURNS, STOPS, STORES, UNIQUE
from backsaw.mir.physical import units_read, units_written

GAP: Final = -1  # among the words: something that stays where it is
LONGEST_WORD: Final = 5  # instructions and labels


@final
class Word:
    def __init__(self, number: int) -> None:
        self.number = number
        self.size = 0
        self.data_size = 0  # of its literals
        self.touched = 0  # the units that it reads or writes, apart from those of a call
        self.ending = PLAIN
        self.phase = 0  # PROLOGUE, EPILOGUE or neither
        self.moves_frame = False  # then only a routine that never returns may hold it


@final
class Place:
    """Where a word stands: the instructions from `start` up to `end`."""

    def __init__(self, function: Function, block: Block, start: int, end: int, live: int) -> None:
        self.function = function
        self.block = block
        self.start = start
        self.end = end
        self.live = live  # before it


@final
class Text:
    def __init__(self, rules: Outlining, ways: list[Way]) -> None:
        self.rules = rules
        self.ways = ways
        self.words: list[Word] = []  # by number
        self.string: list[int] = []
        self.places: dict[int, Place] = {}  # by index in the string
        self.sums = [0]  # for each index, the bytes that would go with all the words before it
        self._known: dict[tuple[object, ...], Word] = {}

    def add(self, function: Function) -> None:
        liveness, survey = Liveness(function, self.rules, self.ways), _Survey(function)
        shortened = _as_assembled(function)
        for block in function.blocks:
            instrs, live = shortened[block.index], liveness.before_each(block)
            start = 0
            while start < len(instrs):
                if is_frame_rule(instrs[start]):
                    start += 1
                    continue
                end = self._end_of_word(instrs, start, survey)
                group = [instr for instr in instrs[start:end] if not is_frame_rule(instr)]
                word = None if block.glued else self._word(function, group, survey)
                if word is None:
                    self._add_gap()
                else:
                    self.places[len(self.string)] = Place(function, block, start, end, live[start])
                    self.string.append(word.number)
                    self.sums.append(self.sums[-1] + word.size + (survey.unshared(group) if word.data_size else 0))
                start = end
            self._add_gap()

    def _add_gap(self) -> None:
        if self.string and self.string[-1] != GAP:
            self.string.append(GAP)
            self.sums.append(self.sums[-1])

    def _end_of_word(self, instrs: list[Instr], start: int, survey: _Survey) -> int:
        index, owed, end = start, 1, start
        while index < len(instrs) and (owed > 0 or index < end):
            instr = instrs[index]
            index += 1
            if not is_frame_rule(instr):
                owed = max(owed - 1, self.rules.binding.get(instr.op, 0))
                for name in survey.labels_in(instr):
                    end = max(end, survey.ends.get(name, 0))
        return index

    def _word(self, function: Function, group: list[Instr], survey: _Survey) -> Word | None:
        parts: list[object] = []
        for instr in group:
            if not self._may_move(function, instr, survey) or (len(group) > 1 and instr.op.flags & (CALLS | RETURNS)):
                return None
            _spell(instr, survey, parts)
        phase = group[0].role if group[0].role == PROLOGUE or group[0].role == EPILOGUE else 0
        parts.append(phase)
        if group[0].op.flags & RETURNS:  # one set of frame rules must suit all who share an epilogue
            parts.append(function.frame.needs_frame_pointer)
        key = tuple(parts)
        word = self._known.get(key)
        if word is None:
            word = self._known[key] = Word(len(self.words))
            self.words.append(word)
            word.phase = phase
            for instr in group:
                self._measure(function, word, instr)
        return word

    def _measure(self, function: Function, word: Word, instr: Instr) -> None:
        if instr.op is G.LABEL:
            return
        word.size += self.rules.sizes.get(instr.op, instr.size)
        if instr.op.flags & (CALLS | RETURNS):
            word.ending = LEAVING if instr.op.flags & RETURNS else CALLING
            return
        if isinstance(instr.detail, Literal):
            word.data_size += instr.detail.value.type.bits // 8
        written = units_written(instr)
        word.touched |= units_read(instr) | written
        if written & function.target.stack_pointer.mask or (word.phase == PROLOGUE and written):
            word.moves_frame = True

    def _may_move(self, function: Function, instr: Instr, survey: _Survey) -> bool:
        op, detail, origin = instr.op, instr.detail, instr.origin
        for name in survey.labels_in(instr):
            if name not in survey.ends:
                return False
        if op.generic:
            return op is G.LABEL
        if op.flags & (BRANCHES | UNIQUE) or op in function.target.plugin_ops or is_marked_nomerge(function, instr):
            return False
        if origin is not None and origin.opcode in ("atomicrmw", "cmpxchg") and not op.flags & CALLS:
            return False  # a jump within an LL/SC loop could keep it from ever succeeding
        for arg in _operands(instr):
            if isinstance(arg, Symbol):
                if arg.source is not None and arg.source.thread_local:  # linkers rewrite such sequences as a whole
                    return False
            elif not isinstance(arg, Register) and arg.kind != CONSTANT:
                return False
        if op.flags & CALLS and not _is_ordinary_call(instr):
            return False
        if op.flags & RETURNS:
            return op.flags & STOPS != 0
        if op.flags & CALLS:
            return op in self.rules.jumps
        if op.flags & (EFFECTS | STOPS) and instr.role != EPILOGUE:
            return False
        if instr.role == PROLOGUE and not op.flags & STORES:
            return False
        return detail is None or isinstance(detail, (str, Literal))


def is_frame_rule(instr: Instr) -> bool:
    return instr.op is G.DIRECTIVE and isinstance(instr.detail, Directive) and instr.detail.kind == FRAME_RULE


def _is_ordinary_call(instr: Instr) -> bool:
    call, callee = instr.detail, instr.args[0] if instr.args else None
    if not isinstance(call, Call) or call.returns_twice or call.profiles:
        return False
    source = callee.source if isinstance(callee, Symbol) else None
    if source is None:
        return True
    is_reported = "dontcall-error" in source.attributes or "dontcall-warn" in source.attributes
    return source.linkage != "extern_weak" and not is_reported


def _as_assembled(function: Function) -> list[list[Instr]]:
    """The instructions of each block, in the short forms that an assembler would choose."""
    own = [block.instrs for block in function.blocks]
    if not function.target.assembly.assembler_shortens:
        return own
    for block in function.blocks:
        block.instrs = [instr.clone() for instr in block.instrs]
    function.target.assembly.shorten(function)
    shortened = [block.instrs for block in function.blocks]
    for index, block in enumerate(function.blocks):
        block.instrs = own[index]
        assert len(own[index]) == len(shortened[index])
    return shortened


def _operands(instr: Instr) -> list[Value]:
    """With a literal in place of the label that it does not have yet."""
    if isinstance(instr.detail, Literal):
        return instr.args[:-1] + [instr.detail.value]
    return instr.args[: len(instr.op.args)] if instr.op.flags & (CALLS | RETURNS) else instr.args


def _spell(instr: Instr, survey: _Survey, parts: list[object]) -> None:
    parts.append(instr.op)
    if not instr.op.flags & CALLS:
        parts.extend(instr.defs)
    for value in _operands(instr):
        if isinstance(value, Symbol):
            name, anchor = ["." if each in survey.ends else each for each in [value.name, value.anchor]]
            parts.append(f"{name}\0{value.number}\0{value.modifier}\0{anchor}")
        elif isinstance(value, Register):
            parts.append(value)
        else:
            parts.append(value.number)


@final
class _Survey:
    """A function's labels and literals."""

    def __init__(self, function: Function) -> None:
        self.labels = {block.name for block in function.blocks}
        self.ends: dict[str, int] = {}  # of the word that holds all mentions of a label, if one can
        self.literal_uses: dict[tuple[object, ...], int] = {}
        for block in function.blocks:
            for instr in block.instrs:
                symbol = instr.args[0] if instr.op is G.LABEL else None
                if isinstance(symbol, Symbol):
                    self.labels.add(symbol.name)
                elif isinstance(instr.detail, Literal):
                    key = literal_key(instr.detail.value)
                    self.literal_uses[key] = self.literal_uses.get(key, 0) + 1
        mentions: dict[str, list[tuple[Block, int]]] = {}
        for block in function.blocks:
            for index, instr in enumerate(block.instrs):
                for name in self.labels_in(instr):
                    mentions.setdefault(name, []).append((block, index))
        for name, places in mentions.items():
            (block, first), (other, last) = places[0], places[-1]
            if name.startswith((".Lpcrel", ".LPC")) and block is other and 0 < last - first < LONGEST_WORD:
                self.ends[name] = last + 1

    def labels_in(self, instr: Instr) -> list[str]:
        names: list[str] = []
        for value in _operands(instr):
            if isinstance(value, Symbol):
                if value.name in self.labels:
                    names.append(value.name)
                if value.anchor:
                    names.append(value.anchor)
        return names

    def unshared(self, group: list[Instr]) -> int:
        """The bytes of its literals that nothing else in the function loads."""
        size = 0
        for instr in group:
            if isinstance(instr.detail, Literal) and self.literal_uses[literal_key(instr.detail.value)] == 1:
                size += instr.detail.value.type.bits // 8
        return size
