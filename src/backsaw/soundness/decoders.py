"""Teaches the prover a plug-in's instructions: their bits and fields give a decoder, and their meanings its action."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from itertools import count

from backsaw import targets
from backsaw.driver.configure import build_target
from backsaw.errors import CompileError, Unsupported
from backsaw.ir.module import Global, Module
from backsaw.ir.types import Type
from backsaw.machine.options import Options
from backsaw.machine.target import Target
from backsaw.meanings.reading import READS, Reading
from backsaw.mir import generic as G
from backsaw.mir import means
from backsaw.mir.code import Register
from backsaw.mir.encoding import place
from backsaw.mir.ops import BRANCHES, CALLS, EFFECTS, RETURNS, STOPS, Field, Op
from backsaw.mir.relocations import RELATIVE
from backsaw.plugins.loader import blaming, with_sources
from backsaw.prover.events import Decoder, Instruction
from backsaw.prover.isa.model import Isa
from backsaw.prover.results import Undecided
from backsaw.prover.state import State
from backsaw.prover.terms import TRUE, Term, choose, concat, constant, join, signed, split
from backsaw.soundness.fields import bits_of, numbers_in
from backsaw.soundness.operations import compute, is_defined

# The targets' flags, by name: the prover's register for each, and its bit there.
_FLAGS = {"n": ("NG", 0), "z": ("ZR", 0), "c": ("CY", 0), "v": ("OV", 0), "ca": ("xer_ca", 0)}
_FLAGS |= {"lt": ("cr0", 3), "gt": ("cr0", 2), "eq": ("cr0", 1), "so": ("cr0", 0)}
_SPECIAL = {"hi": ["hi"], "lo": ["lo"], "hilo": ["lo", "hi"], "ctr": ["CTR"], "lr": ["LR"]}

Operand = int | list[str]  # a number, or the prover's registers from the least significant


class PluginDecoders:
    """The prover's `Additions`. `options` have the plug-ins, and any CPU and features that the IR does not give."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.options = with_sources(options)
        self._known: dict[Options, list[Decoder]] = {}

    def __call__(self, isa: Isa, function: Global) -> list[Decoder]:
        options = self._options_for(isa, function)
        if options not in self._known:
            try:
                target, plain = build_target(options), targets.build(options._replace(plugins=(), plugin_sources=()))
            except Unsupported as error:
                raise CompileError(str(error), self.module.file) from None
            places = _Places(target, isa)
            self._known[options] = [
                _Added(target, places, op).decode
                for op in target.assembly.instructions[len(plain.assembly.instructions) :]
                if _needs_decoder(op, isa)
            ]
        return self._known[options]

    def _options_for(self, isa: Isa, function: Global) -> Options:
        triple, attributes = self.module.triple, function.attributes
        features = [attributes.get("target-features", ""), self.options.features]
        if isa.triple.startswith("arm"):  # the object knows best
            features.append("+thumb-mode" if isa.is_thumb else "-thumb-mode")
        return self.options._replace(
            triple=isa.triple if triple.partition("-")[0] in ("", "unknown") else triple,
            cpu=attributes.get("target-cpu", "") or self.options.cpu,
            features=",".join(filter(None, features)),
        )


def _needs_decoder(op: Op, isa: Isa) -> bool:
    """One that an `encode` function builds cannot be recognised. One without a meaning may be known to the prover."""
    is_standard = op.means is None and op.name in isa.tested
    return op.expand is None and op.encode is None and op.size > 0 and not is_standard


class _Places:
    """Where the prover keeps what a target calls a register or a state."""

    def __init__(self, target: Target, isa: Isa) -> None:
        self.isa = isa
        self.general = dict(enumerate(isa.numbered))
        if target.zero_register is not None:  # AArch64's has a number beyond the others
            self.general[target.zero_register.number] = "zero"
        general = [*target.banks[0].registers, target.stack_pointer, target.zero_register]
        self._by_unit = {each.units[0]: self.general[each.number] for each in general if each is not None}
        self._banked = {each for bank in target.banks for each in bank.registers}
        # A plug-in's own state may have the name of one of these.
        values = vars(import_module(target.meanings)).values() if target.meanings else ()
        declared = (each for value in values for each in (value if isinstance(value, list) else [value]))
        self._states = {each for each in declared if isinstance(each, means.State)}

    def registers(self, own: means.State | Register) -> list[str]:
        """Empty if the prover lacks it."""
        if isinstance(own, Register) and all(unit in self._by_unit for unit in own.units):
            return [self._by_unit[unit] for unit in own.units]
        is_built_in = own not in self._banked if isinstance(own, Register) else own in self._states
        return [name for name in _SPECIAL.get(own.name, []) if is_built_in and name in self.isa.special]

    def flag(self, own: means.State | Register) -> tuple[str, int] | None:
        return _FLAGS.get(own.name) if own in self._states else None


class _Added:
    def __init__(self, target: Target, places: _Places, op: Op) -> None:
        self.target = target
        self.places = places
        self.op = op
        self._parcel = target.assembly.object_format().parcel
        self._fixed = (1 << 8 * op.size) - 1
        for field in op.defs + op.args:
            self._fixed &= ~bits_of(field)

    def decode(self, code: bytes, address: int) -> Instruction | None:
        op, word = self.op, self._word(code[: self.op.size])
        if len(code) < op.size or word & self._fixed != op.bits:
            return None
        self._check_scope()
        with blaming(self.target.options):
            choices = [self._choices(self._holder(field), word) for field in op.defs + op.args]
        operands = [self._operand(field, found) for field, found in zip(op.defs + op.args, choices, strict=True)]
        self._check_overlaps(operands)
        destinations = (self._destination(operands[-1], address),) if op.flags & BRANCHES else ()
        text = op.syntax.replace("%{", "{")
        for field, operand in zip(op.defs + op.args, operands, strict=True):
            shown = str(operand) if isinstance(operand, int) else operand[0]
            text = text.replace(f"{{{field.name}}}", hex(*destinations) if self._is_label(field) else shown)
        slots = getattr(self.target.assembly, "slots", None)
        return Instruction(
            address,
            op.size,
            op.name,
            text,
            _Action(self, operands, destinations).run,
            targets=destinations,
            branches=bool(destinations),
            falls_through=not op.flags & STOPS,
            is_added=True,
            is_delayed=slots is not None and op in slots.delayed,
        )

    def _word(self, code: bytes) -> int:
        """A little-endian target may store a long instruction in parcels, the most significant first."""
        parcel = self._parcel
        if self.target.big_endian:
            return int.from_bytes(code, "big")
        if parcel and len(code) % parcel == 0:
            code = b"".join(code[at : at + parcel] for at in reversed(range(0, len(code), parcel)))
        return int.from_bytes(code, "little")

    def _is_label(self, field: Field) -> bool:
        return bool(self.op.flags & BRANCHES) and field is self.op.args[-1]

    def _holder(self, field: Field) -> Field:
        """Of two tied fields, only one need have a place."""
        op = self.op
        if field.place:
            return field
        if field.tied >= 0:
            return op.defs[field.tied]
        return next((each for each in op.args if each.tied >= 0 and op.defs[each.tied] is field and each.place), field)

    def _choices(self, field: Field, word: int) -> list[int]:
        if not field.is_register:
            return list(dict.fromkeys(signed(number, self.target.word.bits) for number in numbers_in(field, word)))
        bank = self.target.bank_of.get(field.type)
        numbers = [each.number for each in bank.registers] if bank else []
        if bank is self.target.banks[0] and field.encode is None:  # those too that are never allocated
            numbers = sorted({*range(1 << (len(self.places.isa.numbered) - 1).bit_length()), *self.places.general})
        own = word & bits_of(field)
        return [number for number in numbers if field.registers >> number & 1 and place(field, number) == own]

    def _check_scope(self) -> None:
        op = self.op
        if op.means is None:
            raise Undecided(f"the added instruction `{op.name}` has no meaning; give it `means=`")
        is_direct = op.flags & BRANCHES and op.args and not op.args[-1].is_register
        if op.flags & (CALLS | RETURNS) or (op.flags & (BRANCHES | STOPS) and not is_direct):
            raise Undecided(f"`{op.name}` goes elsewhere than to a label, which its meaning cannot say")
        if op.flags & EFFECTS:
            raise Undecided(f"`{op.name}` has the flag EFFECTS, so it does more than its meaning says")

    def _operand(self, field: Field, found: list[int]) -> Operand:
        name = f"the field {field.name} of `{self.op.name}`"
        if len(found) != 1:
            what = f"both {found[0]} and {found[1]}" if found else "no operand that it is known to take"
            raise Undecided(f"the bits in {name} stand for {what}")
        if not field.is_register:
            return found[0]
        bank = self.target.bank_of[field.type]
        if bank is not self.target.banks[0]:
            return self.registers(next(each for each in bank.registers if each.number == found[0]))
        if found[0] not in self.places.general:
            raise Undecided(f"{name} names the program counter")
        return [self.places.general[found[0]]]

    def registers(self, own: means.State | Register) -> list[str]:
        if found := self.places.registers(own):
            return found
        raise Undecided(f"`{self.op.name}` uses {own.name}, which the prover does not model")

    def _check_overlaps(self, operands: list[Operand]) -> None:
        """The meaning holds only for registers that the compiler might have chosen."""
        op, first = self.op, len(self.op.defs)
        held = [set() if isinstance(each, int) else set(each) - {"zero"} for each in operands]
        for index, result in enumerate(op.defs):
            tied = [at for at, field in enumerate(op.args, first) if field.tied == index]
            others = [*range(index), *(at for at in range(first, len(held)) if result.early and at not in tied)]
            if any(held[index] & held[at] for at in others) or any(held[index] != held[at] for at in tied):
                raise Undecided(f"the declaration of `{op.name}` does not allow this register for {result.name}")

    def _destination(self, distance: Operand, address: int) -> int:
        assert isinstance(distance, int)
        relocation = self.op.args[-1].relocations.get("")
        if relocation is None:
            return address + self.target.assembly.branch_bias + distance
        if relocation.form != RELATIVE or relocation.carry or relocation.mask != -1:
            raise Undecided(f"the label of `{self.op.name}` is not a plain distance")
        return (address + relocation.bias & -relocation.align) + (distance << relocation.shift)


@dataclass(frozen=True)
class _Action:
    added: _Added
    operands: list[Operand]
    destinations: tuple[int, ...]

    def run(self, state: State) -> None:
        op, bits = self.added.op, self.added.target.word.bits
        results, sources = self.operands[: len(op.defs)], self.operands[len(op.defs) :]
        values = [constant(each, bits) if isinstance(each, int) else _read(state, each) for each in sources]
        execution = _Execution(self, state, values)
        found = execution.run()
        for register in op.clobbers.registers if op.clobbers else []:
            for name in set(self.added.registers(register)) - state.written:
                state[name] = state.unpredictable(bits, name)
        for names, value in zip(results, found, strict=True):
            assert isinstance(names, list)
            _write(state, names, value)


def _read(state: State, names: list[str]) -> Term:
    return join(state[name] for name in names)


def _write(state: State, names: list[str], value: Term) -> None:
    bits = state.setting.isa.bits
    for name, part in zip(names, split(value.zext(bits * len(names)), bits), strict=True):
        state[name] = part


class _Execution(Reading[Term]):
    def __init__(self, action: _Action, state: State, sources: list[Term]) -> None:
        super().__init__(action.added.target, action.added.op, sources)
        self.added = action.added
        self.destinations = action.destinations
        self.state = state
        self._unknowns = count()

    def _unknown(self, bits: int) -> Term:
        return self.state.unpredictable(bits, f"value {next(self._unknowns)} at {self.state.instruction.address:#x}")

    def constant(self, type: Type, number: int) -> Term:
        return constant(number, type.bits)

    def apply(self, op: Op, type: Type, args: list[Term], size: int = 0) -> Term:
        if op in READS:
            value = self.state.load(args[0], size)
            return value.sext(type.bits) if op is G.SEXTLOAD else value.zext(type.bits)
        if op is G.ANYEXT:
            return concat(self._unknown(type.bits - args[0].bits), args[0])
        defined, value = is_defined(op, args), compute(op, [type.bits], args)[0]
        return value if defined is TRUE else choose(defined, value, self._unknown(type.bits))

    def read(self, place: means.State | Register, type: Type) -> Term:
        if place is means.UNKNOWN:
            return self._unknown(type.bits)
        if flag := self.added.places.flag(place):
            return self.state[flag[0]].bit(flag[1]).zext(type.bits)
        return _read(self.state, self.added.registers(place)).zext(type.bits)

    def act(self, op: Op, place: object, args: list[Term], size: int) -> None:
        state = self.state
        if op is G.STORE:
            state.store(args[1], args[0].zext(8 * size))
        elif op is G.BRANCH:
            state.jumps.append((~args[0].eq(0), constant(self.destinations[0], self.target.word.bits)))
        elif not isinstance(place, (means.State, Register)):
            raise Undecided(f"the meaning of `{self.op.name}` sets what is no register")
        elif flag := self.added.places.flag(place):
            state[flag[0]] = state.peek(flag[0]).insert(flag[1], args[0].bit(0))
        else:
            _write(state, self.added.registers(place), args[0])
