"""Provides the register that points into the table of addresses, for an ABI in which each function computes it.

To the allocator the register is a constant, so every load from the table can be repeated in place of a spill. These
passes make that true. Where calls destroy it, the prologue saves it, and it is reloaded after just those calls from
which a use can be reached:

    lw   t9, %call16(f)(gp)
    jalr t9
    lw   gp, 16(sp)             added, since the next load needs it
    lw   t9, %call16(g)(gp)
    jalr t9                     nothing after this one does
    jr   ra

A private function is one that only direct calls in this module can reach. It gets the pointer from its caller and gives
it back, so it computes nothing, and its callers need no reload.

Needs: physical registers, and no frame layout yet; `set_up` follows the prologue pass.
Spoils: `Block.mark`, `Block.start`.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.module import FUNCTION
from backsaw.mir import generic as G
from backsaw.mir.code import RELOAD, SPILL_AREA, Block, Instr, Register, Symbol, Value, immediate
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, RETURNS, Op
from backsaw.mir.origins import whole_function
from backsaw.mir.physical import units_read, units_written

# A block's mark: what becomes of the pointer that enters it.
PASSED_ON: Final = 0
NEEDED: Final = 1
DESTROYED: Final = 2


def has_local_binding(value: Value) -> bool:
    """Such symbols may share the table's entries by page. Any other, even a hidden one, has its own."""
    assert isinstance(value, Symbol)
    source = value.source
    return value.name.startswith(".L") if source is None else source.linkage in ("internal", "private")


def is_hidden_weak(value: Value) -> bool:
    """If it stays undefined, lld gives it a local entry of zero on MIPS, to which the loader adds the load address."""
    assert isinstance(value, Symbol)
    source = value.source
    return source is not None and source.linkage == "extern_weak" and source.visibility != "default"


def is_private(function: Function, callee: Value) -> bool:
    """No function is, if the module has a certain tail call: that could leave for any other, restoring nothing."""
    source, summary = callee.source if isinstance(callee, Symbol) else None, function.unit.summary
    if source is None or source.kind != FUNCTION or not has_local_binding(callee):
        return False
    return not ("naked" in source.attributes or summary.has_certain_tail_calls() or summary.is_address_taken(source))


@final
class TablePointer:
    """`compute` finds it from the function's own address, which arrives in `entry`. The `destroyers` are calls."""

    def __init__(self, register: Register, compute: Op, entry: Register, destroyers: list[Op]) -> None:
        self.register = register
        self.compute = compute
        self.entry = entry
        self.destroyers = destroyers

    def provide_preserved(self, function: Function) -> None:
        """The pass where callees preserve the register. A leaf function uses a spare one, and so need not."""
        if is_private(function, function.symbol):
            return
        users: list[Instr] = []
        is_leaf = not function.frame.has_calls
        for block in function.blocks:
            for instr in block.instrs:
                if self._reads(instr):
                    users.append(instr)
                    is_leaf = is_leaf and not instr.op.flags & CALLS
            if users and not is_leaf:
                break
        if not users:
            return
        pointer = self._spare_register(function) if is_leaf else self.register
        for instr in users:
            instr.args[instr.args.index(self.register)] = pointer
        self._compute_on_entry(function, pointer)

    def _compute_on_entry(self, function: Function, pointer: Register) -> None:
        origin = whole_function(function.source)
        function.blocks[0].instrs.insert(0, Instr(self.compute, [pointer], [self.entry], origin))

    def _spare_register(self, function: Function) -> Register:
        taken = function.target.callee_saved.mask | function.frame.reserved | self.entry.mask
        for block in function.blocks:
            for instr in block.instrs:
                taken |= units_read(instr) | units_written(instr)
        for register in function.target.banks[0].registers:
            if not register.mask & taken:
                return register
        return self.register

    def provide_destroyed(self, function: Function) -> None:
        """The pass where they do not."""
        frame, inherits = function.frame, is_private(function, function.symbol)
        if inherits and not frame.has_calls and not frame.named & self.register.mask:
            return
        for block in function.blocks:
            self._reload_within(function, block, inherits)
        _spread_need(function)
        for block in function.blocks:
            if block.start >= 0 and _is_needed_after(block):
                self._reload(function, block, block.start)
        if function.source.personality:
            self._reload_at_landings(function)
        if not inherits and (function.blocks[0].mark == NEEDED or frame.table_home is not None):
            frame.uses_table = True

    def set_up(self, function: Function) -> None:
        """The pass that completes `provide_destroyed`. The computation precedes even the prologue."""
        if function.frame.uses_table:
            self._compute_on_entry(function, self.register)

    def _reads(self, instr: Instr) -> bool:
        for arg in instr.args:  # noqa: SIM110
            if arg is self.register:
                return True
        return False

    def _destroys(self, instr: Instr) -> bool:
        if instr.clobbers is None:
            return False
        for op in self.destroyers:
            if instr.op is op:
                return True
        return instr.clobbers.overlaps(self.register)  # inline assembly

    def _reload_within(self, function: Function, block: Block, inherits: bool) -> None:
        """Marks the block. Its `start` is where a reload goes if a successor needs one, or -1."""
        block.mark, block.start = PASSED_ON, -1
        instrs = block.instrs
        reloads: list[int] | None = None
        for index in range(len(instrs) - 1, -1, -1):
            instr = instrs[index]
            if self._destroys(instr):
                if block.mark == PASSED_ON:
                    block.start = index + 1
                elif block.mark == NEEDED:
                    reloads = reloads or []
                    reloads.append(index + 1)
                block.mark = DESTROYED
            if block.mark != NEEDED and (self._reads(instr) or (inherits and instr.op.flags & RETURNS != 0)):
                block.mark = NEEDED
        if reloads is not None:
            for index in reloads:
                self._reload(function, block, index)
            if block.start >= 0:
                block.start += len(reloads)

    def _reload_at_landings(self, function: Function) -> None:
        for block in function.blocks:
            if block.instrs[-1].op is not G.JUMP:
                continue
            for pad in block.successors[1:]:
                if pad.mark == NEEDED:
                    pad.mark = DESTROYED  # several calls may land there
                    labels = 0
                    while pad.instrs[labels].op is G.LABEL:
                        labels += 1
                    self._reload(function, pad, labels)

    def _reload(self, function: Function, block: Block, index: int) -> None:
        frame, bank = function.frame, function.target.banks[0]
        home = frame.table_home
        if home is None:
            home = frame.table_home = frame.add(bank.size, bank.size, SPILL_AREA).address(function.word)
        reload = Instr(bank.load, [self.register], [home, immediate(0)], block.instrs[index - 1].origin)
        reload.rule, reload.role = "reload", RELOAD
        block.instrs.insert(index, reload)


def _spread_need(function: Function) -> None:
    needing = [block for block in function.blocks if block.mark == NEEDED]
    for block in needing:  # which grows
        for source in block.predecessors:
            if source.mark == PASSED_ON:
                source.mark = NEEDED
                needing.append(source)


def _is_needed_after(block: Block) -> bool:
    for successor in block.successors:  # noqa: SIM110
        if successor.mark == NEEDED:
            return True
    return False
