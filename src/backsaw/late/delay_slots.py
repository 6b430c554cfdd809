"""Fills the delay slots of branches, calls and returns, once branches are relaxed.

A slot runs whichever way its branch goes. It takes an earlier instruction if one can wait. Otherwise it takes one from
the likelier path, or else the other, provided that the opposite path ignores its result:

    bnez a, next              bnez a, next+4
    nop              becomes  addiu b, c, 1
    ...                       ...
    next: addiu b, c, 1       next: addiu b, c, 1       (dropped if nothing else comes this way)

A compact branch has no slot. If it is conditional, no transfer of control may follow it.

Needs: laid-out blocks with relaxed branches, and `Block.start` and `Instr.position` as the offsets that relaxing gave.
Spoils: `Block.mark` and `index`, successors and predecessors; a block no longer ends with its branch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final, final

from backsaw.late.relax import destination
from backsaw.mir import generic as G
from backsaw.mir.code import EPILOGUE, PROLOGUE, RELOAD, Block, Instr, Label, Register, Value, position_of
from backsaw.mir.dependence import Crossed
from backsaw.mir.directives import FRAME_RULE, Directive
from backsaw.mir.exceptions import landing_of
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, LOADS, RETURNS, STOPS, STORES, TRAPS, UNIQUE, Op
from backsaw.mir.origins import whole_function
from backsaw.mir.physical import spread_liveness, units_read, units_written

TRANSFERS: Final = BRANCHES | CALLS | RETURNS
WINDOW: Final = 10  # instructions that one search looks at


@final
class DelaySlots:
    """What a target says about its slots.

    `compact` gets each conditional branch that no earlier instruction has filled, and whether a transfer of control
    follows. It may turn the branch into one without a slot, or the reverse.
    """

    def __init__(
        self, delayed: Iterable[Op], nop: Op, link: Register, compact: Callable[[Instr, bool], None] | None = None
    ) -> None:
        self.delayed = set(delayed)
        self.nop = nop
        self.link = link  # calls write it and returns read it, before the slot runs
        self.compact = compact

    def fill(self, function: Function) -> None:
        if function.locations is not None:
            function.locations.delayed = self.delayed
        if function.bindings is not None:
            function.bindings.delayed = self.delayed
        runs = _cut_into_runs(function)
        filler = _Filler(function, self)
        if function.level:
            filler.find_live_registers(runs)
        for run in runs:
            filler.fill_from_within(run)
        if self.compact is not None:
            _choose_forms(runs, self.compact)
        for run in runs:
            if run.instrs and run.instrs[-1].op in self.delayed:
                filler.fill_from_beyond(run)
        function.blocks = _blocks_of(runs)
        if self.compact is not None:
            filler.clear_forbidden_slots()


@final
class _Run:
    """Instructions that only the last can leave, calls apart."""

    def __init__(self, block: Block, instrs: list[Instr], whole: Block) -> None:
        self.block = block
        self.instrs = instrs
        self.whole = whole  # the block that it was cut from
        self.taken: _Run | None = None
        self.next: _Run | None = None  # if control falls through
        self.sources = _NO_BLOCKS
        self.entrances = 0  # 2 or more if any is not known
        self.head = _NO_INSTRS  # before `instrs`: markers, and an instruction that also serves in slots
        self.inner: Block | None = None  # just past it, where branches that copied it now go
        self.skips = 0  # how many they are


# Shared by all that have none, and never changed.
_NO_BLOCKS: Final[list[Block]] = []
_NO_INSTRS: Final[list[Instr]] = []


def _cut_into_runs(function: Function) -> list[_Run]:
    runs: list[_Run] = []
    for block in function.blocks:
        block.mark = len(runs)
        instrs, own, start = block.instrs, block, 0
        for index in range(len(instrs) - 1):
            if instrs[index].op.flags & (BRANCHES | STOPS):
                runs.append(_Run(own, instrs[start : index + 1], block))
                own, start = function.new_block(), index + 1
        runs.append(_Run(own, instrs[start:] if start else instrs, block))
    return runs


def _join(source: _Run, target: _Run) -> None:
    if target.sources:
        target.sources.append(source.block)
    else:
        target.sources = [source.block]
    target.entrances += 1


def _choose_forms(runs: list[_Run], compact: Callable[[Instr, bool], None]) -> None:
    follows = True
    for run in reversed(runs):
        if run.instrs and run.instrs[-1].op.flags & (BRANCHES | STOPS) == BRANCHES:
            compact(run.instrs[-1], follows)
        for instr in run.instrs:
            if not instr.op.generic:
                follows = instr.op.flags & (TRANSFERS | UNIQUE) != 0
                break


def _blocks_of(runs: list[_Run]) -> list[Block]:
    blocks: list[Block] = []
    for run in runs:
        run.taken = run.next = None  # the collector is paused, so cycles would stay
        if run.block is run.whole:
            blocks.append(run.block)
            if not run.head:
                run.block.instrs = run.instrs
                continue
            run.block.instrs = []
        if run.head:
            blocks[-1].instrs += run.head[:-1] if run.skips == run.entrances else run.head
        if run.inner is not None:
            blocks.append(run.inner)
        blocks[-1].instrs += run.instrs
    return blocks


def _chance(block: Block, to: Block) -> float:
    index = position_of(block.successors, to)
    return block.chances[index] if block.chances and index >= 0 else 0.5


def _units(values: list[Value], count: int) -> int:
    """Of the first so many."""
    units = 0
    for index in range(count):
        value = values[index]
        if isinstance(value, Register):
            units |= value.mask
    return units


def _is_frame_rule(instr: Instr) -> bool:
    return instr.op is G.DIRECTIVE and isinstance(instr.detail, Directive) and instr.detail.kind == FRAME_RULE


def _is_in_frame_code(instr: Instr) -> bool:
    return instr.role == PROLOGUE or instr.role == EPILOGUE


@final
class _Filler:
    def __init__(self, function: Function, slots: DelaySlots) -> None:
        self.function = function
        self.slots = slots
        target, frame = function.target, function.frame
        self.crossed = Crossed(target)  # by the candidates of one search
        self.stack_pointer = target.stack_pointer.mask
        self.callee_saved = function.callee_saved.mask
        self.tracked = 0  # every other register counts as always live
        for bank in target.banks:
            self.tracked |= bank.units & ~self.callee_saved
        for register in frame.saved:
            self.tracked |= register.mask
        self.tracked &= ~slots.link.mask
        if frame.needs_frame_pointer:
            self.tracked &= ~target.frames.frame_pointer.mask
        if frame.is_dynamic:
            self.tracked &= ~function.base_pointer.mask

    def nop(self, beside: Instr) -> Instr:
        made = Instr(self.slots.nop, [], [], beside.origin or whole_function(self.function.source))
        made.rule = "delay slot"
        return made

    def find_live_registers(self, runs: list[_Run]) -> None:
        runs[0].entrances = 2
        for table in self.function.jump_tables:
            for block in table.targets:
                runs[block.mark].entrances += 2
        for index, run in enumerate(runs):
            run.block.index = index
            self._summarize(run)
            self._link(run, runs, index)
        spread_liveness([run.block for run in runs], [run.sources for run in runs])

    def _summarize(self, run: _Run) -> None:
        live = written = 0
        for instr in run.instrs:
            read, flags = units_read(instr), instr.op.flags
            if flags & RETURNS or (flags & CALLS and landing_of(instr) is not None):
                read |= self.callee_saved
            live |= read & ~written
            written |= units_written(instr)
        run.block.live_in, run.block.written = live, written

    def _link(self, run: _Run, runs: list[_Run], index: int) -> None:
        flags = run.instrs[-1].op.flags if run.instrs else 0
        if run.block.pinned:
            run.entrances += 2
        if not flags & STOPS and index + 1 < len(runs):
            run.next = runs[index + 1]
            _join(run, runs[index + 1])
        if flags & BRANCHES:
            to = destination(run.instrs[-1])
            if to is not None:
                run.taken = runs[to.mark]
                _join(run, runs[to.mark])
            elif run.whole.successors:
                for block in run.whole.successors:
                    _join(run, runs[block.mark])
            else:
                run.block.live_in |= self.tracked & ~run.block.written

    def fill_from_within(self, run: _Run) -> None:
        """Leaves only the slot of a closing direct branch open."""
        instrs = run.instrs
        index = 0
        while index < len(instrs) and not instrs[index].op.flags & TRANSFERS:
            index += 1
        if index == len(instrs):
            return
        done = instrs[:index]
        floor = 0
        while index < len(instrs):
            instr = instrs[index]
            index += 1
            done.append(instr)
            if not instr.op.flags & TRANSFERS:
                continue
            if instr.op in self.slots.delayed:
                is_filled = self.function.level > 0 and (
                    self._from_before(done, floor) or self._from_after_call(done, instrs, index)
                )
                if not is_filled and destination(instr) is None:
                    done.append(self.nop(instr))
            floor = len(done)
        run.instrs = done

    def _from_before(self, done: list[Instr], floor: int) -> bool:
        """Moves an instruction behind the transfer that ends `done`, with the frame rules that describe it."""
        end = len(done) - 1
        transfer = done[end]
        op = transfer.op
        comes_back = op.flags & (CALLS | RETURNS) == CALLS
        crossed = self.crossed
        crossed.clear()
        crossed.read = _units(transfer.args, len(transfer.args) if op.flags & BRANCHES else len(op.args))
        if op.flags & RETURNS:
            crossed.read |= self.slots.link.mask
        elif comes_back:
            crossed.written = self.slots.link.mask
        is_nearest = True
        past_rules = False
        for index in range(end - 1, max(floor, end - WINDOW) - 1, -1):
            instr = done[index]
            if _is_frame_rule(instr):
                past_rules = True
                continue
            if instr.op.generic or instr.op.flags & UNIQUE:
                break
            if instr.op.size == 4 and crossed.lets_pass(instr):
                if not past_rules or not _is_in_frame_code(instr):
                    for at in range(index, end):
                        done[at] = done[at + 1]
                    done[end] = instr
                    return True
                if is_nearest and not comes_back:
                    for at in range(end, index, -1):
                        done[at] = done[at - 1]
                    done[index] = transfer
                    return True
            crossed.add(instr)
            is_nearest = False
        return False

    def _from_after_call(self, done: list[Instr], instrs: list[Instr], start: int) -> bool:
        """Arithmetic on registers that the callee preserves may as well come first."""
        call = done[-1]
        if call.op.flags & (CALLS | RETURNS) != CALLS or self.function.frame.returns_twice:
            return False
        if landing_of(call) is not None:
            return False
        self.crossed.clear()
        self.crossed.add(call)
        index = self._find(instrs, start, -1)
        if index >= 0:
            done.append(instrs.pop(index))
        return index >= 0

    def _find(self, instrs: list[Instr], start: int, dead: int | None) -> int:
        """An instruction that can move up to `start`. If it may then run in vain, it must write only `dead` units."""
        for index in range(start, min(start + WINDOW, len(instrs))):
            instr = instrs[index]
            if instr.op.generic or instr.op.flags & (TRANSFERS | UNIQUE) or instr.role == PROLOGUE:
                break
            if instr.role == EPILOGUE and units_written(instr) & self.stack_pointer:
                break
            if (
                instr.op.size == 4
                and (dead is None or self._is_harmless(instr, dead))
                and self.crossed.lets_pass(instr)
            ):
                return index
            self.crossed.add(instr)
        return -1

    def _is_harmless(self, instr: Instr, dead: int) -> bool:
        if (
            instr.op.flags & (STORES | TRAPS)
            or not instr.defs
            or _units(instr.defs, len(instr.defs)) & ~(dead & self.tracked)
        ):
            return False
        if instr.clobbers is not None and instr.clobbers.mask & ~dead:
            return False
        is_reload = instr.role == RELOAD or instr.role == EPILOGUE
        return not instr.op.flags & LOADS or (is_reload and units_read(instr) == self.stack_pointer)

    def fill_from_beyond(self, run: _Run) -> None:
        taken, onward = run.taken, run.next
        if taken is None:  # without optimisation, runs are not linked
            is_filled = False
        elif onward is None:
            is_filled = run.instrs[-1].op.flags & STOPS != 0 and self._from_target(run, taken, None)
        else:
            idle_if_taken, idle_onward = ~taken.block.live_in, ~onward.block.live_in
            if onward.block.glued:  # an LL/SC loop takes in nothing from its exit
                is_filled = self._from_onward(run, onward, idle_if_taken)
            elif _chance(run.whole, taken.block) > 0.5:
                is_filled = self._from_target(run, taken, idle_onward) or self._from_onward(run, onward, idle_if_taken)
            else:
                is_filled = self._from_onward(run, onward, idle_if_taken) or self._from_target(run, taken, idle_onward)
        if not is_filled:
            run.instrs.append(self.nop(run.instrs[-1]))

    def _search(self, run: _Run, dead: int | None) -> tuple[int, int]:
        """Where the markers at the start of `run` end, and where a candidate stands."""
        start = 0
        while start < len(run.instrs) and (run.instrs[start].op is G.LABEL or _is_frame_rule(run.instrs[start])):
            start += 1
        self.crossed.clear()
        return start, self._find(run.instrs, start, dead)

    def _move(self, run: _Run, source: _Run, dead: int | None) -> bool:
        index = self._search(source, dead)[1]
        if index >= 0:
            run.instrs.append(source.instrs.pop(index))
            self._note_hoisted(run.instrs[-1], source, source.block)
        return index >= 0

    def _has_head(self, run: _Run, dead: int | None) -> bool:
        """Brings a candidate to the front, for all who enter."""
        if run.head:
            return dead is None or self._is_harmless(run.head[-1], dead)
        start, index = self._search(run, dead)
        if index >= 0:
            first = run.instrs.pop(index)
            run.head, run.instrs = run.instrs[:start] + [first], run.instrs[start:]
        return index >= 0

    def _from_onward(self, run: _Run, onward: _Run, dead: int) -> bool:
        """If others enter `onward` too, its first instruction serves as the slot where it stands."""
        if onward.entrances == 1:
            return self._move(run, onward, dead)
        return not onward.block.align and self._has_head(onward, dead)

    def _from_target(self, run: _Run, target: _Run, dead: int | None) -> bool:
        if target.entrances == 1:
            return self._move(run, target, dead)
        branch = run.instrs[-1]
        if target.block.start - branch.position > branch.op.args[-1].high - 16 or not self._has_head(target, dead):
            return False
        if target.inner is None:
            target.inner = self.function.new_block()
            self._note_hoisted(target.head[-1], target, target.inner)
        target.skips += 1
        branch.args[len(branch.op.args) - 1] = Label(target.inner)
        run.instrs.append(target.head[-1].clone())
        return True

    def _note_hoisted(self, instr: Instr, source: _Run, rest: Block) -> None:
        if self.function.locations is not None and source.block is source.whole:
            self.function.locations.hoisted(instr, source.block, rest)

    def clear_forbidden_slots(self) -> None:
        follows = True
        for block in reversed(self.function.blocks):
            instrs = block.instrs
            for index in range(len(instrs) - 1, -1, -1):
                op = instrs[index].op
                if not op.generic:
                    if follows and op.flags & (BRANCHES | STOPS) == BRANCHES and op not in self.slots.delayed:
                        instrs.insert(index + 1, self.nop(instrs[index]))
                    follows = op.flags & (TRANSFERS | UNIQUE) != 0
