"""Loops of `ldrex` and `strex` between barriers. Cores without them build on the runtime's compare-and-swap.

ARMv8 orders the accesses themselves. It must: other compilers put no barrier after `stl`, and only `lda` waits for it.
"""

from backsaw.ir.code import ACQ_REL, ACQUIRE, RELEASE, SEQ_CST
from backsaw.ir.types import I8, I16, I32, I64, VOID, Type
from backsaw.legalize.atomics import runtime
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rules
from backsaw.machine.hooks import Exclusives
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Block, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Op
from backsaw.stdlib import Sequence, cache
from backsaw.targets.arm import fields as F
from backsaw.targets.arm import ordered
from backsaw.targets.arm.conditions import ARITHMETIC, SHIFTS
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa, pseudo

REPLACES = {G.SMIN: F.GT, G.SMAX: F.LT, G.UMIN: F.HI, G.UMAX: F.LO}
_PAIR_STEPS = {"add": ("add", "adc"), "sub": ("sub", "sbc"), "xchg": ()}
_PAIR_STEPS |= {"and": ("and", "and"), "nand": ("and", "and"), "or": ("orr", "orr"), "xor": ("eor", "eor")}
_ACQUIRING, _RELEASING = (ACQUIRE, ACQ_REL, SEQ_CST), (RELEASE, ACQ_REL, SEQ_CST)
DMB_SYSTEM = Op("dmb sy", [], [], 0xF3BF8F5F, LOADS | STORES | EFFECTS)  # the only kind that the M profile has


class ArmAtomics(Exclusives):
    needs_status_register = True

    def __init__(self, isa: Isa, has_sync_routines: bool) -> None:
        core = isa.core
        self.isa = isa
        self.register = isa.rd
        has_exclusives = core.version >= 6 and (core.is_baseline or not core.is_thumb1)
        has_all_sizes = has_exclusives and (core.version >= 7 or core.is_baseline or "k" in core.architecture)
        self.exclusive_sizes = [1, 2, 4] if has_all_sizes else [4] if has_exclusives else []
        self.widest = 8 if has_all_sizes and not core.is_microcontroller else 4
        self.has_sync_routines = has_sync_routines and not has_exclusives
        self.pair_loop = cache(self._pair_loop)
        if core.has_acquire_release:
            ordered.declare(isa, [1, 2, 4, 8] if self.widest == 8 else self.exclusive_sizes)

    @property
    def wide(self) -> Wide:
        assert isinstance(self.isa, Wide)
        return self.isa

    def add_rules(self, rules: Rules) -> None:
        if self.widest == 8:
            rules.of(G.ATOMIC_LOAD, G.ATOMIC_RMW, G.CMPXCHG).custom_for(I64, self._on_pair)
        if not self.exclusive_sizes and not self.has_sync_routines:
            rules.of(G.ATOMIC_RMW, G.CMPXCHG, G.CMPXCHG_FLAG).custom_for([I8, I16, I32], runtime.call)

    def fence(self, b: Legalizer, ordering: int) -> None:
        core = self.isa.core
        if core.is_microcontroller:
            b.machine(DMB_SYSTEM)
        elif core.version >= 7:
            b.machine(self.wide.dmb)
        elif self.exclusive_sizes:
            b.machine(self.wide.old_barrier, 0)
        else:
            b.libcall("__sync_synchronize", VOID, [])

    def before(self, b: Legalizer, op: Op, ordering: int) -> None:
        if op is not G.ATOMIC_LOAD and ordering in _RELEASING and not self.isa.core.has_acquire_release:
            self.fence(b, ordering)

    def after(self, b: Legalizer, op: Op, ordering: int) -> None:
        is_needed = ordering == SEQ_CST or (op is not G.ATOMIC_STORE and ordering in _ACQUIRING)
        if is_needed and not self.isa.core.has_acquire_release:
            self.fence(b, ordering)

    def ordered_load(self, b: Legalizer, address: Value, access: Access) -> Value | None:
        if not self.isa.core.has_acquire_release or access.ordering not in _ACQUIRING:
            return None
        return b.machine(ordered.load(self.isa, access.size, False), address, access=access)

    def ordered_store(self, b: Legalizer, value: Value, address: Value, access: Access) -> bool:
        if not self.isa.core.has_acquire_release or access.ordering not in _RELEASING:
            return False
        b.machine(ordered.store(self.isa, access.size, False), b.anyext(value, I32), address, access=access)
        return True

    def _load_exclusive(self, access: Access) -> Op:
        is_ordered = self.isa.core.has_acquire_release and access.ordering in _ACQUIRING
        return ordered.load(self.isa, access.size, True) if is_ordered else self.isa.ldrex[access.size]

    def _store_exclusive(self, access: Access) -> Op:
        is_ordered = self.isa.core.has_acquire_release and access.ordering in _RELEASING
        return ordered.store(self.isa, access.size, True) if is_ordered else self.isa.strex[access.size]

    def load_linked(self, e: Emitter, result: Value, address: Value, access: Access) -> None:
        e.emit(self._load_exclusive(access), result, address, access=access)

    def store_conditional(
        self, e: Emitter, value: Value, address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        self._store(e, [value], address, status, retry, access)

    def _store(
        self, e: Emitter, values: Sequence[Value], address: Value, status: Value, retry: Block, access: Access
    ) -> None:
        e.emit(self._store_exclusive(access), status, *values, address, access=access)
        e.emit(self.isa.cmp_immediate, status, 0)
        e.emit(self.isa.branches[F.NE], retry)

    def compute(self, e: Emitter, op: Op, type: Type, result: Value, a: Value, b: Value) -> None:
        if op is G.OR and a is b:
            e.emit(self.isa.mov, result, a)
        else:
            e.emit(
                self.wide.shift_by_register[SHIFTS[op]] if op in SHIFTS else self.wide.alu(ARITHMETIC[op], "reg"),
                result,
                a,
                b,
            )

    def invert(self, e: Emitter, result: Value, a: Value) -> None:
        e.emit(self.wide.alu("mvn", "reg"), result, a)

    def choose(self, e: Emitter, op: Op, type: Type, result: Value, other: Value, scratch: Value) -> None:
        e.emit(self.isa.cmp, result, other)
        e.emit(self.isa.when(self.isa.mov, REPLACES[op]), result, other)

    def branch_unless_equal(self, e: Emitter, type: Type, a: Value, b: Value, to: Block) -> None:
        e.emit(self.isa.cmp, a, b)
        e.emit(self.isa.branches[F.NE], to)

    def sign_extend(self, e: Emitter, result: Value, a: Value, size: int) -> None:
        e.emit(self.wide.unary["sxtb" if size == 1 else "sxth"], result, a)

    def _on_pair(self, b: Legalizer, instr: Instr) -> Value | list[Value]:
        operation = {G.ATOMIC_LOAD: "load", G.CMPXCHG: "cmpxchg"}.get(instr.op) or str(instr.detail)
        if instr.op is G.ATOMIC_RMW and operation not in _PAIR_STEPS:
            return b.default(instr)
        op, access = self.pair_loop(operation), instr.memory
        args = [word for value in instr.args for word in b.words(value)]
        self.before(b, instr.op, access.ordering)
        old = b.build_many(op, [I32] * len(op.defs), args, access)[:2]
        self.after(b, instr.op, access.ordering)
        return b.from_words(old, I64)

    def _pair_loop(self, operation: str) -> Op:
        """A32 needs an even register and the next, so the pairs are fixed: the old value in r0-r1, the new in r2-r3."""
        isa, rd = self.wide, self.register
        pairs = [rd.but(f"r{number}", registers=-1 if isa.thumb else 1 << number) for number in range(4)]
        old, new = [field.but(early=True) for field in pairs[:2]], pairs[2:]
        status, address, operand = rd.but("status", early=True), rd.but("address"), [rd.but("low"), rd.but("high")]
        if operation == "load":
            defs, args = pairs[:2], [address]
        elif operation in ("xchg", "cmpxchg"):
            defs, args = [*old, status], [address, *(operand if operation == "cmpxchg" else []), *new]
        else:
            defs, args = [*old, *[field.but(early=True) for field in new], status], [address, *operand]

        def expand(e: Emitter, instr: Instr) -> None:
            head, done = e.start(e.new_block()), e.new_block()
            e.emit(self._load_exclusive(instr.memory), *instr.defs[:2], instr.args[0], access=instr.access)
            if operation == "load":
                e.emit(isa.clrex)
            else:
                stored = self._new_pair(e, instr, operation, done)
                self._store(e, stored, instr.args[0], instr.defs[-1], head, instr.memory)
            e.start(done, glued=True)

        return pseudo(f"loop.pair.{operation}", defs, args, expand, LOADS | STORES | EFFECTS, size=40)

    def _new_pair(self, e: Emitter, instr: Instr, operation: str, done: Block) -> list[Value]:
        isa = self.wide
        if operation == "cmpxchg":
            e.emit(isa.cmp, instr.defs[0], instr.args[1])
            e.emit(isa.when(isa.cmp, F.EQ), instr.defs[1], instr.args[2])
            e.emit(isa.branches[F.NE], done)
            e.start(e.new_block(), glued=True)
        if operation in ("xchg", "cmpxchg"):
            return instr.args[-2:]
        for half, name in enumerate(_PAIR_STEPS[operation]):
            op, new = isa.alu(name, "reg"), instr.defs[2 + half]
            e.emit(
                isa.flags.recording[op] if name in ("add", "sub") else op, new, instr.defs[half], instr.args[1 + half]
            )
            if operation == "nand":
                self.invert(e, new, new)
        return instr.defs[2:4]
