"""Turns a DIExpression into a `Term`.

DWARF computes on whole words, and LLVM writes its expressions as if the words were as narrow as the values. A term
keeps each width, so that what a register holds above it does not matter. What is ambiguous is not known: an ordering
of two variables, for one, does not say whether they are signed.
"""

from __future__ import annotations

from typing import Final

from backsaw.ir.lexer import is_number
from backsaw.mir import generic as G
from backsaw.mir.bindings import Event, Variable
from backsaw.mir.code import CONSTANT, StackAddress
from backsaw.mir.terms import UNKNOWN, Term, constant, leaf, operation

LONGEST: Final = 160  # words of an expression
MOST_BITS: Final = 1 << 48

_BINARY: Final = {
    f"DW_OP_{name}": op
    for name, op in zip(
        ["plus", "minus", "mul", "and", "or", "xor", "shl", "shr", "shra", "div", "mod", "eq", "ne"],
        [G.ADD, G.SUB, G.MUL, G.AND, G.OR, G.XOR, G.SHL, G.LSHR, G.ASHR, G.SDIV, G.SREM, G.EQ, G.NE],
        strict=True,
    )
}
_ORDERINGS: Final = {
    "DW_OP_lt": (G.SLT, G.ULT),
    "DW_OP_le": (G.SLE, G.ULE),
    "DW_OP_gt": (G.SGT, G.UGT),
    "DW_OP_ge": (G.SGE, G.UGE),
}


def event_for(variable: Variable, words: list[str], operands: list[Term], is_address: bool, word: int) -> Event:
    """`word` is the bits of an address."""
    event = Event(variable, 0, 0, UNKNOWN, is_address)
    if len(words) >= 3 and words[-3] == "DW_OP_LLVM_fragment":
        offset, size = _number(words, len(words) - 2), _number(words, len(words) - 1)
        if not (0 <= offset < MOST_BITS and 0 < size < MOST_BITS):
            return event
        event.offset, event.size, words = offset, size, words[:-3]
    if words and not is_address:
        if words[-1] == "DW_OP_stack_value":
            words = words[:-1]
        elif words[-1] != "DW_OP_deref" and words[0] != "DW_OP_LLVM_convert" and words != ["DW_OP_LLVM_arg", "0"]:
            return event
        if words and words[-1] == "DW_OP_deref":
            event.is_address, words = True, words[:-1]
    if operands and len(words) <= LONGEST:
        event.term = _evaluate(words, operands, word) if words else operands[0]
    return event


def _number(words: list[str], at: int) -> int:
    return int(words[at]) if at < len(words) and is_number(words[at]) else -1


def _evaluate(words: list[str], operands: list[Term], word: int) -> Term:
    stack = [] if "DW_OP_LLVM_arg" in words else operands[:1]
    at = 0
    while at < len(words):
        name, number = words[at], _number(words, at + 1)
        if name == "DW_OP_LLVM_arg" and 0 <= number < len(operands):
            stack.append(operands[number])
        elif (name == "DW_OP_constu" or name == "DW_OP_consts") and number >= 0:
            stack.append(constant(number))
        elif name == "DW_OP_lit0":
            stack.append(constant(0))
        elif name in _BINARY and len(stack) > 1:
            right = stack.pop()
            stack[-1] = _binary(name, stack[-1], right, word)
        elif name in _ORDERINGS and len(stack) > 1 and at > 1 and words[at - 2].startswith("DW_OP_const"):
            right, ops = stack.pop(), _ORDERINGS[name]
            stack[-1] = operation(ops[0] if words[at - 2] == "DW_OP_consts" else ops[1], 1, [stack[-1], right])
        elif name == "DW_OP_LLVM_convert" and stack and at + 5 < len(words) and words[at + 3] == name:
            stack[-1] = _converted(stack[-1], 0, number, _number(words, at + 4), words[at + 2] == "DW_ATE_signed")
            at += 4
        elif name.startswith("DW_OP_LLVM_extract_bits_") and stack:
            stack[-1] = _converted(stack[-1], number, _number(words, at + 2), word, name.endswith("sext"))
            at += 1
        elif stack:
            stack[-1] = _unary(name, stack[-1], number, word)
        if not stack or stack[-1] is UNKNOWN:
            return UNKNOWN
        at += 1 if number < 0 else 2
    return stack[0] if len(stack) == 1 else UNKNOWN


def _binary(name: str, left: Term, right: Term, word: int) -> Term:
    op, address, amount = _BINARY[name], left.value, right.value
    if op is G.ADD and isinstance(address, StackAddress) and amount is not None and amount.kind == CONSTANT:
        return leaf(StackAddress(address.slot, address.type, address.number + amount.number))
    bits = max(left.bits, right.bits) or word
    if 0 < left.bits < bits or 0 < right.bits < bits:  # an index that the address would extend
        return UNKNOWN
    return operation(op, 1 if op is G.EQ or op is G.NE else bits, [left, right])


def _unary(name: str, term: Term, number: int, word: int) -> Term:
    if name == "DW_OP_plus_uconst" and number >= 0:
        return _binary("DW_OP_plus", term, constant(number), word)
    if name == "DW_OP_not":
        return _binary("DW_OP_xor", term, constant(-1), word)
    if name == "DW_OP_neg":
        return _binary("DW_OP_minus", constant(0), term, word)
    if name == "DW_OP_deref" or (name == "DW_OP_deref_size" and number > 0):
        return operation(G.LOAD, 8 * number if number > 0 else word, [term])
    return term if name == "DW_OP_LLVM_tag_offset" else UNKNOWN


def _converted(term: Term, lowest: int, source: int, goal: int, is_signed: bool) -> Term:
    """Takes `source` bits from `lowest` on, and makes them `goal` bits."""
    if lowest < 0 or not 0 < source <= 128 or not 0 < goal <= 128 or 0 < term.bits < lowest + source:
        return UNKNOWN
    if lowest:
        term = operation(G.LSHR, term.bits, [term, constant(lowest)])
    if term.bits != source:
        term = operation(G.TRUNC, source, [term])
    return operation(G.TRUNC if goal <= source else G.SEXT if is_signed else G.ZEXT, goal, [term])
