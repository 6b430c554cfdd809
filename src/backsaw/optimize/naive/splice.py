"""Puts a copy of a callee's body in the place of a call."""

from __future__ import annotations

from typing import TYPE_CHECKING, final

from backsaw.ir.types import I8, I32
from backsaw.mir import flow
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call, LandingPad
from backsaw.mir.code import CONSTANT, VIRTUAL, Access, Block, Instr, Slot, StackAddress, Value
from backsaw.mir.function import Function, JumpTable
from backsaw.optimize.naive.variables import copy_facts, new_phi
from backsaw.translate.intrinsics import type_number

if TYPE_CHECKING:
    from backsaw.optimize.naive.activation import Activation


@final
class Splice:
    """`b` stands where the call stood, and is left where the code after it goes on.

    The locals of the splices that are given one `first_group` share their slots, so none may run within another.
    """

    def __init__(self, b: Builder, site: Instr, body: Function, first_group: int) -> None:
        assert isinstance(site.detail, Call)
        self.b = b
        self.function = b.function
        self.site = site
        self.landing = site.detail.landing
        self.body = body
        self.group = first_group
        self.activation: Activation | None = None
        if b.function.bindings is not None:
            from backsaw.optimize.naive import activation

            self.activation = activation.of_call(b.function, site, body)
        self.values: list[Value | None] = [None] * len(body.values)
        self.slots: dict[Slot, Slot] = {}
        self.twins = [b.function.new_block() for _ in body.blocks]
        self.rest = b.split()
        self.results: list[list[Value]] = [[] for _ in site.defs]
        self.caught: list[list[Value]] = [[], []]  # by each new landing pad
        self.pads: list[Block] = []

    def run(self) -> None:
        b, body = self.b, self.body
        is_cold = b.block.cold
        for slot in body.frame.slots:
            self.slots[slot] = self._new_slot(slot.size, slot.align, slot.exposure)
        self._pass_arguments()
        b.jump(self.twins[0])
        for block in body.blocks:
            twin = self.twins[block.index]
            twin.cold, twin.pinned, twin.chances = block.cold or is_cold, block.pinned, block.chances.copy()
            twin.successors = [self.twins[other.index] for other in block.successors]
            twin.predecessors += [self.twins[other.index] for other in block.predecessors]
        for block in body.blocks:
            b.start(self.twins[block.index])
            for instr in block.instrs:
                if instr.op is not G.ARGUMENTS:
                    self._copy(instr)
        if self.landing is not None:
            self._join_pads(self.landing.block)
        if self.activation is not None:
            self.activation.finish(self.values, self.slots)
        b.start(self.rest)
        for index, result in enumerate(self.site.defs):
            result.replacement = new_phi(self.function, self.rest, result.type, self.results[index], b.rule).result
            self.rest.instrs[0].origin = self.site.origin

    def _new_slot(self, size: int, align: int, exposure: int) -> Slot:
        b, frame = self.b, self.function.frame
        slot = frame.add(size, align)
        slot.exposure, slot.group = exposure, self.group
        self.group += 1
        frame.variables.append(slot)
        marker = [slot.address(b.word), self.function.undefined(I8), b.constant(b.word, size)]
        b.effect(G.MEMSET, marker, Access(size, align))
        return slot

    def _pass_arguments(self) -> None:
        b = self.b
        received = next(instr for instr in self.body.blocks[0].instrs if instr.op is G.ARGUMENTS).defs
        at = 0
        for parameter in self.body.signature.parameters:
            for _ in parameter.leaves:
                value = self.site.args[1 + at]
                if parameter.byval:
                    copy = self._new_slot(max(parameter.size, 1), parameter.align, 0).address(b.word)
                    size = b.constant(b.word, parameter.size)
                    b.effect(G.MEMCPY, [copy, value, size], Access(parameter.size, parameter.align))
                    value = copy
                self.values[received[at].number] = value
                at += 1

    def _value(self, value: Value) -> Value:
        if value.kind == VIRTUAL:
            made = self.values[value.number]
            if made is None:
                made = self.values[value.number] = self.function.new_value(value.type)
                made.uses = value.uses
                copy_facts(value, made)
            return made
        if isinstance(value, StackAddress):
            return self.slots[value.slot].address(value.type, value.number)
        return self.function.constant(value.type, value.number) if value.kind == CONSTANT else value

    def _copy(self, instr: Instr) -> None:
        b = self.b
        b.origin = instr.origin if self.activation is None else self.activation.origin_for(instr.origin)
        args = [self._value(arg) for arg in instr.args]
        if instr.op is G.RETURN:
            for index, values in enumerate(self.results):
                values.append(args[index] if args else self.function.undefined(self.site.defs[index].type))
            b.jump(self.rest)
            return
        made = b.make(instr.op, [self._value(value) for value in instr.defs], args)
        made.access, made.detail = instr.access, instr.detail
        b.append(made)
        detail = instr.detail
        if isinstance(detail, JumpTable):
            made.detail = JumpTable(self.function.new_label("JTI"), detail.entries.copy())
        elif isinstance(detail, Call):
            made.detail = self._call(detail)

    def _call(self, original: Call) -> Call:
        call, outer = Call(original.signature), self.landing
        call.may_throw, call.profiles = original.may_throw, original.profiles
        if original.landing is not None:
            # Each type that a body catches is "all".
            actions = [type_number(self.function, None) if action else 0 for action in original.landing.actions]
            if outer is not None and not any(actions):
                actions = [action for action in outer.actions if action] + [0]
            call.landing = LandingPad(self.twins[original.landing.block.index], actions)
        elif outer is not None and call.may_throw:
            call.landing = LandingPad(self._make_invoke(), outer.actions)
        return call

    def _make_invoke(self) -> Block:
        b = self.b
        normal, pad = b.split(), self.function.new_block()
        pad.pinned = pad.cold = True
        b.append(b.make(G.JUMP, [], []))
        b.link([normal, pad])
        b.start(pad)
        for index, value in enumerate(b.build_many(G.LANDING, [b.word, I32], [])):
            self.caught[index].append(value)
        b.append(b.make(G.JUMP, [], []))
        self.pads.append(pad)
        b.start(normal)
        return pad

    def _join_pads(self, old: Block) -> None:
        """The invoke's own pad becomes an ordinary block, where the new ones meet."""
        self.rest.successors = self.rest.successors[:1]
        old.pinned, old.predecessors = False, self.pads
        for pad in self.pads:
            pad.successors = [old]
        landing = old.instrs.pop(0)
        assert landing.op is G.LANDING and not flow.phis_of(old)
        for index, value in enumerate(landing.defs):
            value.replacement = new_phi(self.function, old, value.type, self.caught[index], self.b.rule).result
