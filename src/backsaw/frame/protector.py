"""Stack protectors: a secret word above the locals, checked before every return.

Each return, or certain tail call, moves to a new block behind the check. Other tail calls become ordinary ones.

Needs: generic code that is not yet legalized, and `Slot.exposure` as translation left it.
Spoils: the order of the blocks, which it restores.
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.frame.registers import variable_register
from backsaw.ir.code import Instruction
from backsaw.ir.layout import DataLayout
from backsaw.ir.types import ARRAY, I8, VOID, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call, Parameter, Signature
from backsaw.mir.code import ADDRESS_TAKEN, LARGE_ARRAY, SMALL_ARRAY, Access, Block, Instr, StackAddress, Value
from backsaw.mir.flow import order_blocks
from backsaw.mir.function import Function, signed
from backsaw.mir.ops import Op
from backsaw.mir.origins import whole_function


def exposure_of(function: Function, alloca: Instruction, size: int) -> int:
    """Of a fixed alloca, by LangRef's rules for ssp, sspstrong and sspreq. Taken addresses are found later."""
    attributes = function.source.attributes
    is_strong = "sspstrong" in attributes or "sspreq" in attributes
    if not is_strong and "ssp" not in attributes:
        return 0
    text = attributes.get("stack-protector-buffer-size", "8")
    if not text.isdecimal() or len(text) > 18:
        raise Unsupported(f'"stack-protector-buffer-size" must be a number, not {text!a}')
    is_counted = bool(alloca.operands) and alloca.operands[0].number != 1
    largest = size if is_counted else _largest_array(function.unit.layout, alloca.source_type, is_strong, {})
    return LARGE_ARRAY if largest >= int(text) else SMALL_ARRAY if is_strong and largest >= 0 else 0


def _largest_array(layout: DataLayout, type: Type, is_strong: bool, known: dict[Type, int]) -> int:
    """In bytes; -1 if there is none. Plain ssp counts only arrays of characters."""
    if type not in known:
        if type.kind == ARRAY:
            counts = is_strong or type.element is I8 or _largest_array(layout, type.element, False, known) >= 0
            known[type] = layout.size_of(type) if counts else -1
        else:
            known[type] = max([-1] + [_largest_array(layout, field, is_strong, known) for field in type.fields])
    return known[type]


def _find_taken_addresses(function: Function) -> None:
    for block in function.blocks:
        for instr in block.instrs:
            for index, arg in enumerate(instr.args):
                if isinstance(arg, StackAddress) and not _stays_within(instr, index, arg):
                    arg.slot.exposure = max(arg.slot.exposure, ADDRESS_TAKEN)


def _stays_within(instr: Instr, index: int, address: StackAddress) -> bool:
    if (instr.op is not G.LOAD and instr.op is not G.STORE) or index < len(instr.args) - 1:
        return False
    return 0 <= address.number <= address.slot.size - instr.memory.size


def _wants_protection(function: Function) -> bool:
    attributes, frame = function.source.attributes, function.frame
    if "sspreq" in attributes or "sspstrong" in attributes:
        _find_taken_addresses(function)
    elif "ssp" not in attributes:
        return False
    return "sspreq" in attributes or frame.is_dynamic or any([slot.exposure > 0 for slot in frame.slots])


def protect_stack(function: Function) -> None:
    if "naked" in function.source.attributes or not _wants_protection(function):
        return
    b = Builder(function, function.blocks[0])
    b.rule, b.origin = "stack protector", whole_function(function.source)
    size = function.word.bits // 8
    access = Access(size, size, True)
    function.frame.guard = function.frame.add(size, size)
    copy = function.frame.guard.address(function.word)
    body = b.block.instrs[1:]
    del b.block.instrs[1:]
    b.store(load_guard(b), copy, access)
    b.block.instrs.extend(body)
    failure = _failure(b)
    for block in [block for block in function.blocks if block.instrs[-1].op is G.RETURN]:
        call = block.instrs[-2].detail if len(block.instrs) > 1 else None
        if isinstance(call, Call):
            call.tail = call.must_tail
        count = 2 if isinstance(call, Call) and call.must_tail else 1
        leaving = block.instrs[-count:]
        del block.instrs[-count:]
        b.block, b.origin = block, leaving[0].origin
        intact = function.new_block()
        b.branch(b.binary(G.EQ, b.load(b.word, copy, access), load_guard(b)), intact, failure)
        b.start(intact)
        for instr in leaving:
            b.append(instr)
    order_blocks(function)


def load_guard(b: Builder) -> Value:
    size = b.word.bits // 8
    return b.load(b.word, _guard_address(b), Access(size, size, True))


def _guard_address(b: Builder) -> Value:
    flags, usual = b.function.unit.module.flags, b.target.stack_guard
    kind = flags.get("stack-protector-guard") or ("global" if usual is None else "tls")
    symbol = flags.get("stack-protector-guard-symbol")
    if kind == "global":
        return b.function.unit.symbol(str(symbol or "__stack_chk_guard"))
    name = str(flags.get("stack-protector-guard-reg", ""))
    reader: Op | None = None
    if kind == "sysreg":
        reader = b.target.assembly.inline_assembly().system_register(name.lower(), False)
    if (kind != "tls" and reader is None) or symbol:
        raise Unsupported(f"-mstack-protector-guard={kind}{' with a symbol' if symbol else ''} is not supported")
    offset = flags.get("stack-protector-guard-offset", 0 if usual is None else usual[1])
    if not isinstance(offset, int):
        raise Unsupported("-mstack-protector-guard-offset must be a number")
    if reader is not None:
        return b.add(b.build(reader, b.word, []), signed(offset, 32))
    holder = "" if usual is None else usual[0]
    if name and name != holder:
        holder = variable_register(b.function, name)
    base = b.build(G.THREAD_POINTER, b.word, []) if isinstance(holder, str) else b.read(holder, b.word)
    return b.add(base, signed(offset, 32))


def _failure(b: Builder) -> Block:
    b.start(b.function.new_block())
    b.block.cold = True
    call = Call(Signature([], Parameter(VOID, []), False, ""))
    b.effect(G.CALL, [b.function.unit.symbol("__stack_chk_fail")], None, call)
    b.effect(G.UNREACHABLE, [])
    return b.block
