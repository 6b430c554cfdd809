"""Rewrites a function until the target can select every instruction.

One pass streams over the blocks. Whatever an action builds comes back through `insert`, so it is simplified and
legalized at once. A value of an illegal type is an artefact: its definition sits in no block and only names its parts.

    narrow integer   TRUNC of a word, whose upper bits are unknown       read by `widened`
    wide integer     MERGE of words, lowest first, the last one likewise  read by `words`
    soft float       BITCAST of an integer                                read by `as_integer`
    vector           BUILD_VECTOR of lanes                                read by `lanes`
    double-double    BUILD_VECTOR of two doubles, the greater first       read by `lanes`

Needs: generic SSA, with each definition in an earlier block than its uses, phis apart.
Spoils: use counts, dominators and loops; it may add blocks.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.ir.types import DOUBLE_DOUBLE, F64, FLOAT, INTEGER, VECTOR, Type, integer
from backsaw.legalize import defaults, libcalls
from backsaw.legalize.bitcasts import has_lanes
from backsaw.legalize.rules import BASIC, LEGAL, Action, Entry
from backsaw.mir import facts, flow, fold
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import IMPURE, TRAPS, Op
from backsaw.mir.uses import resolve_args

LONGEST_CHAIN: Final = 40  # of actions within actions; the core's own stay under half of this


def legalize(function: Function) -> None:
    b = Legalizer(function)
    try:
        b.run()
    except Unsupported as error:
        raise function.unit.module.error_at((b.origin or function.source).position, str(error)) from None


@final
class Legalizer(Builder):
    def __init__(self, function: Function) -> None:
        super().__init__(function, function.blocks[0])
        self.rules = function.target.rules
        self.entries = self.rules.entries
        self.bank_of = function.target.bank_of
        self.input: list[list[Instr]] = []  # the instructions of each block, as they came
        self.current: Instr | None = None  # the one of them that is being legalized
        self.following: Instr | None = None
        self.last: Instr | None = None  # of that block
        self.has_left = False  # a tail call has ended the block
        self.result_address: Value | None = None  # the function's sret or hidden pointer
        self.argument_area: Value | None = None  # where a variadic function has stored registers, if apart
        self.argument_addresses: dict[tuple[int, int], Value] = {}  # of what came indirectly, by parameter and leaf
        self.wholes: dict[Value, Value] = {}  # of a vector: the scalar with its bytes, if it was made from one
        self._split_phis: list[Instr] = []
        self._depth = 0  # of actions within actions
        self._deep_steps: list[str] = []  # those that only rules in a loop reach
        self._scratch: Value | None = None

    # The driver

    def run(self) -> None:
        blocks = self.function.blocks
        self.function.blocks = []
        for block in blocks:
            self.input.append(block.instrs)
            block.instrs = []
        for index, block in enumerate(blocks):
            self.start(block)
            self._stream(self.input[index])
        for phi in self._split_phis:
            self._feed_split_phi(phi)
        for block in blocks:
            for phi in flow.phis_of(block):
                resolve_args(phi)

    def _stream(self, instrs: list[Instr]) -> None:
        self.has_left = False
        self.last = instrs[-1]
        count = len(instrs)
        for index in range(count):
            instr = instrs[index]
            op = instr.op
            self.origin = instr.origin
            if op is G.PHI:
                self._enter_phi(instr)
                continue
            if resolve_args(instr) and op.flags & IMPURE == 0 and len(instr.defs) == 1 and self._refold(instr):
                continue
            action = self.action_for(instr) if op.generic else LEGAL
            if action is LEGAL:
                self.append(instr)
                continue
            self.current = instr
            self.following = instrs[index + 1] if index + 1 < count else None
            self.perform(action, instr)
            if self.has_left:
                return

    def _refold(self, instr: Instr) -> bool:
        result = instr.defs[0]
        if result.kind != VIRTUAL or not instr.op.generic:
            return False
        self.rule = "fold"
        result.replacement = fold.simplify(self, instr.op, result.type, instr.args)
        return result.replacement is not None

    def insert(self, instr: Instr) -> None:
        action = self.action_for(instr) if instr.op.generic else LEGAL
        if action is LEGAL:
            self.append(instr)
        else:
            self.perform(action, instr)

    def action_for(self, instr: Instr) -> Action:
        entry = self.entries[instr.op]
        type = entry.type_of(instr)
        if entry.converts:
            return self._action_for_pair(entry, type, instr.args[0].type)
        if entry.accesses:
            access = instr.memory
            if access.align < access.size or access.size & (access.size - 1):
                return defaults.choose_for_irregular(self, entry, type, access)
            if access.size * 8 != type.bits:
                return self._action_for_pair(entry, type, integer(access.size * 8))
        elif instr.op.flags & TRAPS and instr.args[1].kind == CONSTANT and self.function.level > 0:
            return defaults.DIVIDE_BY_CONSTANT
        return self.action_for_type(entry, type)

    def action_for_type(self, entry: Entry, type: Type) -> Action:
        action = entry.chosen.get(type)
        if action is None:
            action = entry.chosen[type] = defaults.choose(self, entry, type, None)
        return action

    def _action_for_pair(self, entry: Entry, type: Type, source: Type) -> Action:
        action = entry.chosen_for_pair.get((type, source))
        if action is None:
            action = entry.chosen_for_pair[type, source] = defaults.choose(self, entry, type, source)
        return action

    def perform(self, action: Action, instr: Instr) -> None:
        rewrite = action.rewrite
        if rewrite is None:
            self.append(instr)
            return
        if self._depth > LONGEST_CHAIN:
            self._note_deep_step(action, instr)
        self._depth += 1
        outer_rule, self.rule = self.rule, action.name
        first_new = len(self.function.values)
        results = rewrite(self, instr)
        if isinstance(results, Value):
            _replace(instr.defs[0], results, first_new)
        elif results is not None:
            assert len(results) == len(instr.defs)
            for index, new in enumerate(results):
                _replace(instr.defs[index], new, first_new)
        self.rule = outer_rule
        self._depth -= 1

    def _note_deep_step(self, action: Action, instr: Instr) -> None:
        steps = self._deep_steps
        del steps[self._depth - LONGEST_CHAIN - 1 :]
        step = f"{instr.op.name} {self.entries[instr.op].type_of(instr)} ({action.name})"
        if step in steps or len(steps) > LONGEST_CHAIN:
            loop = steps[steps.index(step) :] if step in steps else steps
            first = loop.index(min(loop))  # wherever in the loop this is, it reads the same
            raise Unsupported(f"the legalizer's rules loop: {' -> '.join(loop[first:] + loop[: first + 1])}")
        steps.append(step)

    # What an action may answer

    def keep(self, instr: Instr) -> list[Value]:
        """Leaves `instr` for selection."""
        self.append(instr)
        return instr.defs

    def default(self, instr: Instr) -> list[Value]:
        """Does what the core does where the target declares nothing."""
        entry = self.entries[instr.op]
        source = instr.args[0].type if entry.converts else None
        access = instr.memory if entry.accesses else None
        self.perform(defaults.undeclared(self, instr.op, entry.type_of(instr), source, access), instr)
        return [result.resolved() for result in instr.defs]

    def libcall(self, name: str, result: Type, args: list[Value], signed: bool = False) -> Value:
        """Calls the runtime. `result` may be VOID; `signed` says how C sees the integers."""
        return libcalls.call(self, name, result, args, signed)

    def libcall_for(self, instr: Instr, name: str) -> Value:
        """Calls the runtime with the sources of `instr`, for its result."""
        return libcalls.call_for(self, instr, name)

    # What the target has

    def is_legal(self, type: Type) -> bool:
        return type in self.bank_of

    def has(self, op: Op, type: Type, source: Type | None = None) -> bool:
        """Whether the target does this itself, on legal types: by an instruction or by a rewrite of its own."""
        if type not in self.bank_of or (source is not None and source not in self.bank_of):
            return False
        declaration = self.entries[op].find(type, source)
        if declaration is None:
            return op in BASIC
        return declaration.action is LEGAL or declaration.action.name == "custom"

    def scratch(self) -> Value:
        """Sixteen bytes of the frame, for a value that is stored and at once loaded again."""
        if self._scratch is None:
            self._scratch = self.temporary(16, min(8, self.target.stack_align))
        return self._scratch

    # Artefacts

    def artefact(self, op: Op, type: Type, parts: list[Value]) -> Value:
        result = self.function.new_value(type)
        result.definition = Instr(op, [result], parts, self.origin)
        return result

    def widened(self, value: Value, extension: Op = G.ANYEXT) -> Value:
        """An integer of at most a word's width, as a word."""
        type = value.type
        if type in self.bank_of:
            return self.convert(extension, value, self.word)
        if value.kind == CONSTANT:
            is_signed = extension is G.SEXT or (extension is G.ANYEXT and type.bits > 1)
            return self.constant(self.word, value.number if is_signed else value.unsigned)
        if value.kind == UNDEFINED:
            return self.constant(self.word, 0)
        wide = _parts_of(value)[0]
        if value.unsigned_bits < type.bits and min(wide.unsigned_bits, wide.signed_bits) <= type.bits:
            return wide  # not negative, so either extension is the other too
        return self.extend_in_register(extension, wide, type.bits)

    def narrowed(self, wide: Value, type: Type) -> Value:
        """The low bits of a word, as an integer of at most that width."""
        if type in self.bank_of:
            return self.convert(G.TRUNC, wide, type)
        if wide.kind == CONSTANT:
            return self.constant(type, wide.number)
        result = self.artefact(G.TRUNC, type, [wide])
        facts.assume(result, wide.unsigned_bits, wide.signed_bits)
        return result

    def word_count(self, type: Type) -> int:
        return (type.bits + self.word.bits - 1) // self.word.bits

    def words(self, value: Value, extension: Op = G.ANYEXT) -> list[Value]:
        """A new list of any integer's words, lowest first, the last one extended."""
        step = self.word.bits
        bits = value.type.bits
        if bits <= step:
            return [self.widened(value, extension)]
        if value.kind != VIRTUAL:
            number = value.unsigned if extension is G.ZEXT else value.number
            return [self.constant(self.word, number >> shift) for shift in range(0, bits, step)]
        words = _parts_of(value).copy()
        if bits % step:
            words[-1] = self.extend_in_register(extension, words[-1], bits % step)
        return words

    def from_words(self, words: list[Value], type: Type) -> Value:
        """Any integer, from at least as many words as it has."""
        step = self.word.bits
        if type.bits <= step:
            return self.narrowed(words[0], type)
        words = words[: self.word_count(type)]
        if all([word.kind == CONSTANT for word in words]):
            return self.constant(type, sum([word.unsigned << index * step for index, word in enumerate(words)]))
        result = self.artefact(G.MERGE, type, words)
        top = len(words) - 1
        while words[top].equals(0):
            top -= 1
        facts.assume(result, top * step + words[top].unsigned_bits, (len(words) - 1) * step + words[-1].signed_bits)
        return result

    def lanes(self, value: Value) -> list[Value]:
        """The lanes of a vector, or the halves of a double-double. The list is not to be changed."""
        if value.kind == VIRTUAL:
            return _parts_of(value)
        if value.type is DOUBLE_DOUBLE:
            return [self.constant(F64, value.number), self.constant(F64, value.number >> 64)]
        return [self.function.undefined(value.type.element)] * value.type.count

    def from_lanes(self, lanes: list[Value], type: Type) -> Value:
        return self.artefact(G.BUILD_VECTOR, type, lanes)

    def parts(self, value: Value) -> list[Value]:
        """The legal values that make up any value. This builds nothing."""
        type = value.type
        if type in self.bank_of:
            return [value]
        if has_lanes(type):
            return [part for lane in self.lanes(value) for part in self.parts(lane)]
        return self.parts(self.as_integer(value)) if type.kind == FLOAT else self.words(value)

    # Control

    def phi(self, type: Type) -> Value:
        if type in self.bank_of:
            return Builder.phi(self, type)
        if type.kind == VECTOR:
            return self.from_lanes([self.phi(type.element) for _ in range(type.count)], type)
        if type is DOUBLE_DOUBLE:
            return self.from_lanes([self.phi(F64), self.phi(F64)], type)
        if type.kind == FLOAT:
            return self.artefact(G.BITCAST, type, [self.phi(integer(type.bits))])
        return self.from_words([self.phi(self.word) for _ in range(self.word_count(type))], type)

    def feed(self, phi: Value, source: Value) -> None:
        sources = self.parts(source)
        for index, part in enumerate(self.parts(phi)):
            Builder.feed(self, part, sources[index])

    def _enter_phi(self, phi: Instr) -> None:
        result = phi.result
        if result.type in self.bank_of:
            self.append(phi)
            return
        self.rule = "widen" if result.type.bits < self.word.bits else "narrow"
        first_new = len(self.function.values)
        _replace(result, self.phi(result.type), first_new)
        self._split_phis.append(phi)

    def _feed_split_phi(self, phi: Instr) -> None:
        resolve_args(phi)
        result = phi.result.resolved()
        bits = result.type.bits
        # Constants are extended as the other sources happen to be, so that the phi is known to be extended too.
        zero_extends = result.type.kind == INTEGER and bits < self.word.bits
        for source in phi.args:
            if zero_extends and source.kind == VIRTUAL and self.widened(source).unsigned_bits > bits:
                zero_extends = False
        for source in phi.args:
            if zero_extends:
                Builder.feed(
                    self, self.widened(result), self.widened(source, G.ANYEXT if source.kind == VIRTUAL else G.ZEXT)
                )
            else:
                self.feed(result, source)


def _parts_of(artefact: Value) -> list[Value]:
    assert artefact.definition is not None
    return artefact.definition.args


def _replace(old: Value, new: Value, first_new: int) -> None:
    if new is old:
        return
    assert new.type is old.type, f"{old.type} became {new.type}"
    old.replacement = new
    # A fact may hold only where `old` is not poison, so it passes to no value that had users before.
    if new.kind == VIRTUAL and new.number >= first_new and new.type.kind == INTEGER:
        facts.assume(new, min(old.unsigned_bits, new.unsigned_bits), min(old.signed_bits, new.signed_bits))
