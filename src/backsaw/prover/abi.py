"""The state in which enumeration enters a function, and what it expects on return. `passing` places the arguments."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from backsaw.ir import types
from backsaw.ir.code import PLAIN, Attributes, Body
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global
from backsaw.prover.evaluator import Datum, scalars_of
from backsaw.prover.isa.model import Isa
from backsaw.prover.passing import Part, Signature, leaves_of, passing_of
from backsaw.prover.results import OutOfScope
from backsaw.prover.state import Place
from backsaw.prover.terms import Term, constant, split, variable

Item = TypeVar("Item")
_COPIES = 0x1000  # above the stack pointer: where the caller keeps what it passes by reference
_RESULT_POINTER = Attributes()
_RESULT_POINTER.sret = True


@dataclass(frozen=True)
class Expectation:
    """The low bits of a register, or of bytes on the stack from the least significant, on return."""

    places: list[Place]
    value: Term
    poison: Term


class Call:
    """A call with arbitrary arguments. The bits that the ABI leaves open are arbitrary too."""

    def __init__(self, isa: Isa, function: Global, body: Body, layout: DataLayout) -> None:
        if function.convention or function.type.variadic:
            raise OutOfScope("only the C calling convention, without variable arguments, is in scope")
        kinds = [function.type.element, *(parameter.type for parameter in body.parameters)]
        if any(leaf.kind == types.FLOAT for type in kinds for leaf in leaves_of(type)):
            raise OutOfScope("a type is out of scope: a float is passed")
        self._isa = isa
        self._extension = function.result.extension
        self._fields = scalars_of(function.type.element, layout)
        self.values: dict[Place, Term] = {}
        self.writable = {isa.stack_top + offset for offset in isa.convention.callee_area}
        self.arguments: list[Term] = []
        self.inputs: dict[str, Term] = {}  # as they are shown: with the open bits
        self._free_copy = isa.stack_top + _COPIES
        self._result_address = 0
        owners = [bits for _, bits in self._fields for _ in range(self._word_count(bits))]  # the field of each word
        is_too_wide = any(bits > 32 for bits in owners[isa.convention.wide_results :])
        if is_too_wide or len(owners) > len(isa.convention.results):
            self._result_address = self._copy_of(layout.size_of(function.type.element))
        self._pass_arguments(function, body, layout)

    def _pass_arguments(self, function: Global, body: Body, layout: DataLayout) -> None:
        widths = []
        for parameter, attributes in zip(body.parameters, function.parameters, strict=True):
            if parameter.type.is_aggregate or attributes.byval or attributes.nest:
                raise OutOfScope("aggregate and nest arguments are out of scope")
            widths.append(layout.bits_of(parameter.type))
        parts = self._parts_for(widths, function.parameters, layout)
        if self._result_address:
            self._fill(next(parts), constant(self._result_address, self._isa.bits))
        for number, (bits, attributes) in enumerate(zip(widths, function.parameters, strict=True)):
            whole, first = variable(f"argument {number}", self._word_count(bits) * self._isa.bits), next(parts)
            self.arguments.append(argument := whole.zext(bits))
            settled = (
                first.encode(argument) if bits <= self._isa.bits else self._extended(argument, attributes.extension)
            )
            whole = whole.insert(0, settled) if settled.bits > bits else whole
            self.inputs[function.parameter_names[number] or f"%{number}"] = whole
            if self._goes_by_reference(bits):
                address = self._copy_of(whole.bits // 8)
                self._put(address, whole)
                whole = constant(address, self._isa.bits)
            for index, word in enumerate(self._in_order(split(whole, self._isa.bits))):
                self._fill(next(parts) if index else first, word)

    def _parts_for(self, widths: list[int], attributes: list[Attributes], layout: DataLayout) -> Iterator[Part]:
        """One for each word. `passing` places up to two words, so a wider value becomes a pointer or several pairs."""
        word = self._isa.bits
        pieces = [(word, _RESULT_POINTER)] * bool(self._result_address)
        for bits, own in zip(widths, attributes, strict=True):
            if bits <= word:  # inreg may move a narrow value within its word, but means nothing for a whole one
                pieces.append((bits, own if bits < word or own.sret else PLAIN))
            elif self._goes_by_reference(bits):
                pieces.append((word, PLAIN))
            else:
                pairs, odd = divmod(self._word_count(bits), 2)
                pieces += [(2 * word, PLAIN)] * pairs + [(word, PLAIN)] * odd
        signature = Signature(
            types.VOID, PLAIN, [types.integer(bits) for bits, _ in pieces], [own for _, own in pieces]
        )
        return iter(passing_of(self._isa, layout, signature).arguments)

    def _goes_by_reference(self, bits: int) -> bool:
        return self._word_count(bits) > self._isa.convention.most_words

    def _fill(self, part: Part, word: Term) -> None:
        if isinstance(part.place, str):
            self.values[part.place] = word
        else:
            self._put(self._isa.stack_top + part.place, word)

    def _word_count(self, bits: int) -> int:
        return -(-bits // self._isa.bits)

    def _in_order(self, parts: list[Item]) -> list[Item]:
        return parts if self._isa.byteorder == "little" else parts[::-1]

    def _bytes_at(self, address: int, size: int) -> list[Place]:
        return self._in_order(list(range(address, address + size)))

    def _put(self, address: int, value: Term) -> None:
        self.values.update(zip(self._bytes_at(address, value.bits // 8), split(value, 8), strict=True))
        self.writable.update(range(address, address + value.bits // 8))

    def _copy_of(self, size: int) -> int:
        address = self._free_copy
        self._free_copy += (size + 31) & -16
        self.writable.update(range(address, address + size))
        return address

    def _extended(self, value: Term, extension: str) -> Term:
        """A result or a wide argument, with the bits above it that the ABI settles."""
        convention = self._isa.convention
        if not extension:
            return value.zext(convention.truth_bits) if value.bits == 1 else value
        fills_words = value.bits > convention.extends_to
        bits = self._word_count(value.bits) * self._isa.bits if fills_words else convention.extends_to
        return value.sext(bits) if extension == "signext" else value.zext(bits)

    def expectations(self, result: Datum) -> list[Expectation]:
        expected, registers, word = [], iter(self._isa.convention.results), self._isa.bits
        for (offset, bits), (value, poison) in zip(self._fields, result, strict=True):
            if self._result_address:
                expected.append(
                    Expectation(self._bytes_at(self._result_address + offset, (bits + 7) // 8), value, poison)
                )
                continue
            extension = self._extension or "signext" * (bits == 32 and self._isa.convention.extends_words)
            if extension or len(self._fields) == 1:
                value = self._extended(value, extension)
            parts = [value.extract(low, min(word, value.bits - low)) for low in range(0, value.bits, word)]
            expected += [Expectation([next(registers)], part, poison) for part in self._in_order(parts)]
        return expected
