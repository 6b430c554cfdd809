"""Calls, returns and exceptions. Where arguments go is decided later, by the legalizer."""

from __future__ import annotations

from typing import Final

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.code import CLEANUP, MUST_TAIL, PLAIN, TAIL, Attributes, CallSite, Instruction
from backsaw.ir.code import Block as SourceBlock
from backsaw.ir.module import FUNCTION, Global
from backsaw.ir.types import ARRAY, I32, Type
from backsaw.mir import generic as G
from backsaw.mir.calls import Call, LandingPad, Parameter, Signature
from backsaw.mir.code import Value
from backsaw.mir.origins import whole_function
from backsaw.translate import constants, inline_asm, intrinsics
from backsaw.translate.translator import Translator

# The attributes that name routines to call, in the order of the calls.
_ENTRY_HOOKS: Final = ["instrument-function-entry-inlined", "instrument-function-entry"]
_EXIT_HOOKS: Final = ["instrument-function-exit", "instrument-function-exit-inlined"]
LONGEST_SHAPE: Final = 14  # arguments, so that a shape fits a machine word


def _parameter(t: Translator, type: Type, attributes: Attributes) -> Parameter:
    parameter = Parameter(type, t.leaf_types(type), attributes.extension)
    parameter.sret = attributes.sret
    parameter.nest = attributes.nest
    parameter.inreg = attributes.inreg
    parameter.stack_align = attributes.stack_align
    parameter.byval = attributes.byval is not None
    if parameter.byval or type.is_aggregate:
        whole = attributes.byval or type
        parameter.size = t.layout.size_of(whole)
        parameter.align = attributes.align or t.layout.align_of(whole)
    return parameter


def _convention(t: Translator, name: str, attributes: dict[str, str]) -> str:
    for attribute in t.target.convention_attributes:
        if attribute in attributes:
            return f"{name} {attribute}"
    return name


def arguments(t: Translator) -> None:
    source = t.function.source
    t.origin = whole_function(source)
    parameters = [_parameter(t, type, source.parameters[index]) for index, type in enumerate(source.type.fields)]
    result = _parameter(t, source.type.element, source.result)
    convention = _convention(t, source.convention, source.attributes)
    t.function.signature = Signature(parameters, result, source.type.variadic, convention)
    values = t.build_many(G.ARGUMENTS, [leaf for parameter in parameters for leaf in parameter.leaves], [])
    taken = 0
    for local, parameter in zip(t.body.parameters, parameters, strict=True):
        t.define_leaves(local, values[taken : taken + len(parameter.leaves)])
        taken += len(parameter.leaves)
    _call_hooks(t, _hooks(t, _ENTRY_HOOKS))


def _hooks(t: Translator, keys: list[str]) -> list[str]:
    attributes = t.function.source.attributes
    return [attributes[key] for key in keys if attributes.get(key) and "naked" not in attributes]


def _call_hooks(t: Translator, names: list[str]) -> None:
    for name in names:
        from backsaw.translate.instrumentation import call_hook

        call_hook(t, name)


def _has_attribute(site: CallSite, callee: Global | None, name: str) -> bool:
    return name in site.attributes or (callee is not None and name in callee.attributes)


def _merged(said: Attributes, declared: Attributes) -> Attributes:
    """A callee's attributes hold even where a call does not repeat them."""
    if declared is PLAIN or said is PLAIN:
        return declared if said is PLAIN else said
    both = Attributes()
    both.extension = said.extension or declared.extension
    both.byval = said.byval or declared.byval
    both.sret = said.sret or declared.sret
    both.nest = said.nest or declared.nest
    both.inreg = said.inreg or declared.inreg
    both.align = said.align or declared.align
    both.stack_align = said.stack_align or declared.stack_align
    return both


def _traits(attributes: Attributes) -> int:
    """Four bits that tell the usual attributes apart; -1 for any others."""
    if attributes is PLAIN:
        return 0
    if attributes.byval is not None or attributes.nest or attributes.align or attributes.stack_align:
        return -1
    extension = 0 if not attributes.extension else 1 if attributes.extension == "signext" else 2
    return extension | (4 if attributes.sret else 0) | (8 if attributes.inreg else 0)


def _shape(site: CallSite, declared: Global | None) -> int:
    """Equal for calls of one type whose attributes are alike; -1 if the call is too unusual to say."""
    count = len(site.arguments)
    if count != len(site.type.fields) or count > LONGEST_SHAPE:
        return -1
    shape = 1 if site.convention else 0
    for index in range(count + 1):
        traits = _traits(site.arguments[index] if index < count else site.result)
        if declared is not None:
            traits |= _traits(declared.parameters[index] if index < count else declared.result)
        if traits & 3 == 3:  # unusual, or extended in both ways
            return -1
        shape = shape << 4 | traits
    return shape


def _signature(t: Translator, instruction: Instruction, site: CallSite, declared: Global | None) -> Signature:
    parameters: list[Parameter] = []
    for index, attributes in enumerate(site.arguments):
        is_named = index < len(site.type.fields)
        if declared is not None and is_named:
            attributes = _merged(attributes, declared.parameters[index])
        parameter = _parameter(t, instruction.operands[index + 1].type, attributes)
        parameter.named = is_named
        parameters.append(parameter)
    result = _parameter(t, instruction.type, site.result if declared is None else _merged(site.result, declared.result))
    return Signature(parameters, result, site.type.variadic, _convention(t, site.convention, site.attributes))


def _shared_signature(t: Translator, instruction: Instruction, site: CallSite, declared: Global | None) -> Signature:
    """Calls that share a signature have their arguments placed once."""
    shape = _shape(site, declared)
    if shape < 0:
        return _signature(t, instruction, site, declared)
    known = t.unit.signatures.get(site.type)
    if known is None:
        known = t.unit.signatures[site.type] = {}
    signature = known.get(shape)
    if signature is None or signature.convention_name != _convention(t, site.convention, site.attributes):
        signature = known[shape] = _signature(t, instruction, site, declared)
    return signature


def _describe(t: Translator, instruction: Instruction) -> Call:
    site, callee = instruction.call, instruction.operands[0]
    assert site is not None
    source = t.unit.module.globals[callee.name] if callee.kind == ir.GLOBAL else None
    declared = source if source is not None and source.kind == FUNCTION and source.type is site.type else None
    call = Call(_shared_signature(t, instruction, site, declared))
    call.must_tail = instruction.flags & MUST_TAIL != 0
    call.may_throw = not _has_attribute(site, source, "nounwind")
    call.returns_twice = _has_attribute(site, source, "returns_twice")
    if _has_attribute(site, source, "cold"):
        t.block.cold = True
    return call


def _call(t: Translator, instruction: Instruction, call: Call) -> list[Value]:
    args = [t.value(instruction.operands[0])]
    for index in range(1, len(instruction.operands)):
        args.extend(t.leaves(instruction.operands[index]))
    return t.build_many(G.CALL, call.signature.result.leaves, args, None, call)


def _pops(t: Translator, call: Call) -> bool:
    return call.signature.convention_name != "" and t.target.convention(call.signature.convention_name).pops


def _save_stack(t: Translator, call: Call) -> Value | None:
    """After a callee that pops, the stack pointer is put back as after a dynamic allocation.

    Even one with nothing to pop may jump to another, and then only a frame pointer leads an unwinder to our frame.
    """
    return t.build(G.STACK_SAVE, t.word, []) if _pops(t, call) else None


def _restore_stack(t: Translator, saved: Value | None) -> None:
    if saved is not None:
        t.effect(G.STACK_RESTORE, [saved])


def _is_special(t: Translator, instruction: Instruction) -> bool:
    """Translates inline assembly or an intrinsic, if it is one."""
    callee = instruction.operands[0]
    if callee.kind == ir.INLINE_ASM:
        inline_asm.translate_asm(t, instruction)
    elif callee.kind == ir.GLOBAL and callee.name == "llvm.arm.gnu.eabi.mcount":
        _call_hooks(t, [callee.name])
    elif callee.kind == ir.GLOBAL and callee.name.startswith("llvm."):
        intrinsics.translate_intrinsic(t, instruction)
    else:
        return False
    return True


def call(t: Translator, instruction: Instruction) -> None:
    if _is_special(t, instruction):
        return
    made = _describe(t, instruction)
    own = t.function.signature
    wanted = instruction.flags & TAIL != 0 and t.function.source.attributes.get("disable-tail-calls") != "true"
    is_guaranteed = own.convention_name == made.signature.convention_name == "tailcc" and not made.signature.variadic
    result = instruction.result if own.result.leaves else None
    if made.must_tail or (wanted and is_guaranteed and not own.variadic):
        made.tail = _is_returned(result, t.current, t.cursor)
        made.must_tail |= made.tail
    elif wanted and t.function.level > 0 and _is_returned(result, t.current, t.cursor):
        made.tail = not _pops(t, made) and not _hooks(t, _EXIT_HOOKS)
    if made.tail:
        _call_hooks(t, _hooks(t, _EXIT_HOOKS))
        results = _call(t, instruction, made)
        t.effect(G.RETURN, [] if result is None else results)
        t.cursor = len(t.current.instructions)
    else:
        saved = _save_stack(t, made)
        t.define_leaves(instruction.result, _call(t, instruction, made))
        _restore_stack(t, saved)


def _is_returned(result: ir.Value | None, block: SourceBlock, index: int) -> bool:
    """Whether all that happens from `index` on is the return of `result`, perhaps after a jump."""
    last = block.instructions[-1]
    if not _do_nothing(block, index):
        return False
    if last.opcode == "br" and len(last.targets) == 1:
        following = last.targets[0]
        first, last = following.instructions[0], following.instructions[-1]
        if first.opcode == "phi" and first.operands[first.targets.index(block)] is result:
            result = first.result
        if not _do_nothing(following, 1 if first.opcode == "phi" else 0):
            return False
    return last.opcode == "ret" and (last.operands[0] is result if last.operands else result is None)


def _do_nothing(block: SourceBlock, start: int) -> bool:
    for index in range(start, len(block.instructions) - 1):
        instruction = block.instructions[index]
        if instruction.call is None or not instruction.operands[0].name.startswith("llvm.lifetime."):
            return False
    return True


def leave(t: Translator, instruction: Instruction) -> None:
    _call_hooks(t, _hooks(t, _EXIT_HOOKS))
    t.effect(G.RETURN, t.leaves(instruction.operands[0]) if instruction.operands else [])


def invoke(t: Translator, instruction: Instruction) -> None:
    """Each invoke has its own two successors, so that neither edge ever needs splitting."""
    returned, unwound = instruction.targets
    if _is_special(t, instruction):
        t.jump(t.head(returned))
        return
    normal, pad = t.function.new_block(), t.function.new_block()
    pad.pinned = pad.cold = True
    landing_pad = next(first for first in unwound.instructions if first.opcode != "phi")
    if landing_pad.opcode != "landingpad":
        raise Unsupported("an invoke must unwind to a landingpad")
    made = _describe(t, instruction)
    made.landing = LandingPad(pad, _actions(t, landing_pad))
    saved = _save_stack(t, made)
    results = _call(t, instruction, made)
    t.append(t.make(G.JUMP, [], []))
    t.link([normal, pad])
    t.start(normal)
    _restore_stack(t, saved)
    t.define_leaves(instruction.result, results)
    t.jump(t.head(returned))
    t.start(pad)
    t.landings[pad] = t.build_many(G.LANDING, [t.word, I32], [])
    _restore_stack(t, saved)
    t.jump(t.head(unwound))


def _actions(t: Translator, landing_pad: Instruction) -> list[int]:
    actions: list[int] = []
    filters = t.function.filters
    for clause in landing_pad.operands:
        if clause.type.kind != ARRAY:
            actions.append(intrinsics.type_number(t.function, constants.evaluate(t.unit, clause)[0]))
            continue
        allowed = [constants.evaluate(t.unit, element)[0] for element in clause.elements]
        numbers = [intrinsics.type_number(t.function, type) for type in allowed or [None] * clause.type.count]
        if numbers not in filters:
            filters.append(numbers)
        actions.append(-1 - filters.index(numbers))
    return actions + [0] if landing_pad.flags & CLEANUP else actions


def landing_pad(t: Translator, instruction: Instruction) -> None:
    if t.leaf_types(instruction.type) != [t.word, I32]:
        raise Unsupported("a landingpad must give { ptr, i32 }")
    values = [t.function.new_value(t.word), t.function.new_value(I32)]
    for value in values:
        phi = t.make(G.PHI, [value], [])
        phi.block = t.block
        t.block.instrs.insert(0, phi)
    t.phis.append((instruction, values))
    t.define_leaves(instruction.result, values)


def resume(t: Translator, instruction: Instruction) -> None:
    t.block.cold = True
    t.effect(G.RESUME, t.leaves(instruction.operands[0])[:1])
    t.effect(G.UNREACHABLE, [])
