"""Where a call puts its arguments and finds its result, as LLVM reads each ABI."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

from backsaw.ir import types
from backsaw.ir.code import PLAIN, Attributes, Body, Instruction
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global, Module
from backsaw.ir.types import Type
from backsaw.prover import floats
from backsaw.prover.isa.model import Isa
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.terms import TRUE, Term

Encode = Callable[[Term], Term]
_MOST_SCALARS = 64


@dataclass(frozen=True)
class Signature:
    result: Type
    result_attributes: Attributes
    types: list[Type]
    attributes: list[Attributes]
    fixed: int | None = None  # how many parameters a variadic callee names
    convention: str = ""


def signature_of_function(function: Global, body: Body) -> Signature:
    kinds = [parameter.type for parameter in body.parameters]
    fixed = len(kinds) if function.type.variadic else None
    return Signature(function.type.element, function.result, kinds, function.parameters, fixed, function.convention)


def signature_of_call(module: Module, call: Instruction) -> Signature:
    site, declared = call.call, module.globals.get(call.operands[0].name)
    assert site
    returned, passed = site.result, site.arguments
    if declared and declared.type is site.type:  # the call inherits what the callee says
        returned = declared.result if returned is PLAIN else returned
        inherited = [*declared.parameters, *[PLAIN] * len(passed)]
        passed = [other if own is PLAIN else own for own, other in zip(passed, inherited, strict=False)]
    fixed = len(site.type.fields) if site.type.variadic else None
    return Signature(call.type, returned, [each.type for each in call.operands[1:]], passed, fixed, site.convention)


@dataclass(frozen=True)
class Part:
    """The bits of `place` from `low` up are `encode` of a scalar; its other bits are arbitrary."""

    scalar: int  # among those of all the arguments, or of the result
    place: str | int  # a register, or an offset from the stack pointer at the call
    size: int  # in bytes; a slot is read as one integer, in the target's byte order
    low: int
    encode: Encode


@dataclass(frozen=True)
class Passing:
    arguments: list[Part]
    results: list[Part]
    stack_size: int  # the callee may overwrite from the convention's `stack_arguments` to here, and its `callee_area`
    returned_pointer: str = ""  # a register in which the callee gives its sret argument back


@dataclass(frozen=True)
class _Scalar:
    index: int
    bits: int
    is_float: bool
    extension: str


@dataclass(frozen=True)
class _Value:
    """An argument or the result."""

    scalars: list[_Scalar]
    type: Type
    attributes: Attributes
    is_named: bool

    @property
    def is_uniform(self) -> bool:
        return len({(each.bits, each.is_float) for each in self.scalars}) == 1


def leaves_of(type: Type) -> list[Type]:
    if type.kind in (types.INTEGER, types.POINTER) or type in floats.TYPES.values():
        return [type]
    if type.kind == types.STRUCT:
        return [leaf for field in type.fields for leaf in leaves_of(field)]
    if type.kind == types.ARRAY and type.count * len(inner := leaves_of(type.element)) <= _MOST_SCALARS:
        return inner * type.count
    if type is not types.VOID:
        raise OutOfScope(f"passing the type {type.name} is out of scope")
    return []


def _same(value: Term) -> Term:
    return value


class _Placer(ABC):
    """Places the arguments of one call, or its result."""

    conventions = frozenset({"", "ccc", "fastcc"})

    def __init__(self, isa: Isa, signature: Signature, is_result: bool) -> None:
        self.isa = isa
        self.word = isa.bits // 8
        self.is_result = is_result
        self.is_variadic = signature.fixed is not None
        self.convention = signature.convention
        self.registers = isa.convention.results if is_result else isa.convention.arguments
        self.parts: list[Part] = []
        self.used = 0  # of `registers`
        self.floats_used = 0
        self.offset = isa.convention.stack_arguments

    @abstractmethod
    def place(self, value: _Value) -> None: ...

    @property
    def stack_size(self) -> int:
        return self.offset

    def words(self, scalar: _Scalar) -> list[Encode]:
        """In the order of memory."""
        bits = self.isa.bits
        if scalar.bits <= bits:
            return [self.extender(scalar, bits)]
        if scalar.bits != 2 * bits:
            raise OutOfScope(f"passing a value of {scalar.bits} bits is out of scope")
        halves: list[Encode] = [lambda value: value.zext(bits), lambda value: value.extract(bits, bits)]
        return halves if self.isa.byteorder == "little" else halves[::-1]

    def extender(self, scalar: _Scalar, bits: int) -> Encode:
        if not scalar.extension or scalar.bits >= bits:
            return _same
        return lambda value: value.sext(bits) if scalar.extension == "signext" else value.zext(bits)

    def in_register(self, scalar: _Scalar, encode: Encode) -> None:
        self.parts.append(Part(scalar.index, self.registers[self.used], self.word, 0, encode))
        self.used += 1

    def in_float_register(self, scalar: _Scalar, name: str, low: int = 0) -> None:
        self.parts.append(Part(scalar.index, name, self.isa.floats[name] // 8, low, self.isa.in_float_register))
        self.floats_used += 1

    def on_stack(self, scalar: _Scalar, encode: Encode, size: int, align: int = 0) -> None:
        if self.is_result:
            raise OutOfScope("a result that goes through memory is out of scope")
        self.offset += -self.offset % (align or size)
        self.parts.append(Part(scalar.index, self.offset, size, 0, encode))
        self.offset += size

    def in_words(self, scalar: _Scalar, aligns_registers: bool) -> None:
        """Two words on the stack are aligned, unless the first found a register."""
        words = self.words(scalar)
        if len(words) == 2 and aligns_registers and not self.is_result:
            self.used += self.used % 2
        for position, encode in enumerate(words):
            if self.used < len(self.registers):
                self.in_register(scalar, encode)
            else:
                self.on_stack(scalar, encode, self.word, self.word * (1 if position else len(words)))


class _RiscV(_Placer):
    def place(self, value: _Value) -> None:
        for scalar in value.scalars:
            is_hard = scalar.is_float and scalar.bits <= self.isa.convention.float_bits
            if is_hard and value.is_named and self.floats_used < 8:
                self.in_float_register(scalar, f"fa{self.floats_used}")
            else:
                self.in_words(scalar, not value.is_named)
        if self.is_result and len(self.parts) > 2:
            raise OutOfScope("a result that goes through memory is out of scope")


class _AArch64(_Placer):
    def place(self, value: _Value) -> None:
        if value.attributes.sret and not self.is_result:
            self.parts.append(Part(value.scalars[0].index, "x8", 8, 0, _same))
            return
        is_block = value.type.kind == types.ARRAY and value.is_uniform and not self.is_result
        if is_block and value.scalars[0].bits != 64 and not value.scalars[0].is_float:
            raise OutOfScope(f"passing the type {value.type.name} is out of scope")
        for block in [value.scalars] if is_block else [[each] for each in value.scalars]:
            if block[0].is_float:
                self._place_floats(block, value.attributes.stack_align)
            elif is_block and self.used + len(block) > 8:
                self.used, self.offset = 8, self.offset + -self.offset % min(value.attributes.stack_align or 8, 16)
                for scalar in block:
                    self.on_stack(scalar, _same, 8)
            else:
                for scalar in block:
                    self.in_words(scalar, True)

    def _place_floats(self, block: list[_Scalar], align: int) -> None:
        if self.floats_used + len(block) <= 8:
            for scalar in block:
                self.in_float_register(scalar, f"v{self.floats_used}")
            return
        self.floats_used, self.offset = 8, self.offset + -self.offset % min(align or 8, 16)
        for scalar in block:
            self.on_stack(scalar, _same, scalar.bits // 8)
        self.offset += -self.offset % 8

    def extender(self, scalar: _Scalar, bits: int) -> Encode:
        if scalar.bits == 1 and not scalar.extension:
            return lambda value: value.zext(8)
        is_bare = self.used >= 8 and scalar.bits in (1, 8, 16)
        return super().extender(scalar, max(scalar.bits, 8) if is_bare else 32 if scalar.bits <= 32 else 64)


class _Arm(_Placer):
    conventions = _Placer.conventions | {"arm_aapcscc", "arm_aapcs_vfpcc"}

    def __init__(self, isa: Isa, signature: Signature, is_result: bool) -> None:
        super().__init__(isa, signature, is_result)
        is_hard = {"arm_aapcscc": False, "arm_aapcs_vfpcc": True}.get(self.convention, bool(isa.convention.float_bits))
        self._is_hard = is_hard and not self.is_variadic
        self._free = set(range(16))  # the singles

    def place(self, value: _Value) -> None:
        is_block = self._is_hard and value.type.is_aggregate and value.is_uniform
        if is_block and value.scalars[0].is_float and len(value.scalars) <= 4:
            self._place_floats(value.scalars, value.attributes.stack_align)
            return
        if is_block and value.type.kind == types.ARRAY and not value.scalars[0].is_float and not self.is_result:
            words = sum(len(self.words(each)) for each in value.scalars)
            if self.offset and self.used + self.used % 2 * (value.scalars[0].bits > 32) + words > 4:
                self.used = 4
        for scalar in value.scalars:
            if scalar.is_float and self._is_hard:
                self._place_floats([scalar], 0)
            else:
                self.used += self.used % 2 * (scalar.bits == 64)
                self.in_words(scalar, True)

    def _place_floats(self, block: list[_Scalar], align: int) -> None:
        step = block[0].bits // 32
        if step not in (1, 2):
            raise OutOfScope(f"passing a float of {block[0].bits} bits is out of scope")
        spans = (range(start, start + step * len(block)) for start in range(0, 16, step))
        if span := next((span for span in spans if self._free.issuperset(span)), None):
            self._free.difference_update(span)
            for scalar, single in zip(block, span[::step], strict=True):
                self.in_float_register(scalar, f"d{single // 2}", 32 * (single % 2))
            return
        self._free.clear()
        self.offset += -self.offset % min(align or 4, 8)
        for scalar in block:
            self.on_stack(scalar, _same, 4 * step)


class _Mips(_Placer):
    def place(self, value: _Value) -> None:
        for scalar in value.scalars:
            if scalar.bits > 64 and (scalar.is_float or self.used % 2 or self.offset % 16):
                raise Undecided("the ABI and LLVM differ on where a wide argument goes")
            is_hard = scalar.is_float and bool(self.isa.convention.float_bits)
            if self.is_result:
                self._place_result(scalar, is_hard)
            elif self.word == 8:
                self._place_n64(scalar, is_hard, value.is_named)
            elif is_hard and not self.is_variadic and self.floats_used == scalar.index < 2:
                self.in_float_register(scalar, f"f{12 + 2 * self.floats_used}")
                self.used += 1 if scalar.bits == 32 else 2 + self.used % 2
            else:
                self.in_words(scalar, True)

    def _place_n64(self, scalar: _Scalar, is_hard: bool, is_named: bool) -> None:
        if is_hard and is_named and self.used < 8:
            self.in_float_register(scalar, f"f{12 + self.used}")
            self.used += 1
        elif is_hard and self.used >= 8:
            self.on_stack(scalar, _same, scalar.bits // 8, 8)
            self.offset += -self.offset % 8
        else:
            self.in_words(scalar, False)

    def _place_result(self, scalar: _Scalar, is_hard: bool) -> None:
        if (self.floats_used if is_hard else self.used * (self.word == 8)) >= 2:
            raise OutOfScope("a result that goes through memory is out of scope")
        if is_hard:
            self.in_float_register(scalar, f"f{2 * self.floats_used}")
        else:
            is_word = scalar.bits == 32 and not scalar.is_float
            self.in_words(replace(scalar, extension=scalar.extension or "signext" * is_word), False)


class _PowerPc32(_Placer):
    def place(self, value: _Value) -> None:
        for scalar in value.scalars:
            if not scalar.is_float or not self.isa.convention.float_bits:
                self.in_words(scalar, True)
            elif scalar.bits not in (32, 64):
                raise OutOfScope(f"passing a float of {scalar.bits} bits is out of scope")
            elif self.floats_used == 8:
                self.on_stack(scalar, _same, scalar.bits // 8)
            else:
                self.in_float_register(scalar, f"f{1 + self.floats_used}")
                if self.is_variadic and not self.is_result and self.floats_used == 1:
                    self.parts.append(Part(scalar.index, "cr1", 1, 1, lambda _: TRUE))


class _PowerPc64(_Placer):
    """Every argument has its doublewords in a list, of which the first eight are registers."""

    def __init__(self, isa: Isa, signature: Signature, is_result: bool) -> None:
        super().__init__(isa, signature, is_result)
        self._needs_area = self.is_variadic

    @property
    def stack_size(self) -> int:
        return max(self.offset, 96) if self._needs_area else 32

    def place(self, value: _Value) -> None:
        for scalar in value.scalars:
            if scalar.is_float and scalar.bits not in (32, 64):
                raise OutOfScope(f"passing a float of {scalar.bits} bits is out of scope")
            if not self.is_result:
                self._place_argument(scalar, value)
            elif scalar.is_float and self.floats_used < 8:
                self.in_float_register(scalar, f"f{1 + self.floats_used}")
            elif scalar.is_float:
                self.on_stack(scalar, _same, 8)
            else:
                self.in_words(scalar, False)
        self.offset += -self.offset % 8

    def _place_argument(self, scalar: _Scalar, value: _Value) -> None:
        is_member = value.type.kind == types.ARRAY
        if scalar.is_float and value.is_named and self.floats_used < 13:
            self.in_float_register(scalar, f"f{1 + self.floats_used}")
            self.offset += scalar.bits // 8 if is_member else 8
            return
        if is_member and (scalar.bits != 64 or not value.is_uniform):
            raise OutOfScope(f"passing the type {value.type.name} is out of scope")
        for encode in self.words(scalar):
            self.used = (self.offset - 32) // 8
            if self.used < 8:
                self.in_register(scalar, encode)
                self.offset += 8
            else:
                self._needs_area = True
                self.on_stack(scalar, encode, 8)


_PLACERS: dict[str, type[_Placer]] = {
    "riscv": _RiscV,
    "aapcs64": _AArch64,
    "aapcs": _Arm,
    "mips": _Mips,
    "system v": _PowerPc32,
    "elfv2": _PowerPc64,
}


def passing_of(isa: Isa, layout: DataLayout, signature: Signature) -> Passing:
    kind = _PLACERS[isa.convention.name]
    if signature.convention not in kind.conventions:
        raise OutOfScope(f"the calling convention {signature.convention} is out of scope")

    def placed(is_result: bool, given: list[tuple[Type, Attributes]]) -> _Placer:
        placer, count = kind(isa, signature, is_result), 0
        for position, (type, attributes) in enumerate(given):
            if attributes.byval or attributes.nest or (attributes.inreg and kind is _Mips and isa.byteorder == "big"):
                raise OutOfScope("byval, nest and inreg arguments are out of scope")
            scalars = [
                _Scalar(count + index, layout.bits_of(leaf), leaf.kind == types.FLOAT, attributes.extension)
                for index, leaf in enumerate(leaves_of(type))
            ]
            is_named = is_result or signature.fixed is None or position < signature.fixed
            placer.place(_Value(scalars, type, attributes, is_named))
            count += len(scalars)
        return placer

    padded = signature.attributes + [PLAIN] * (len(signature.types) - len(signature.attributes))
    arguments = placed(False, list(zip(signature.types, padded, strict=True)))
    results = placed(True, [(signature.result, signature.result_attributes)])
    pointer = "v0" if kind is _Mips and any(each.sret for each in padded) else ""
    return Passing(arguments.parts, results.parts, arguments.stack_size, pointer)
