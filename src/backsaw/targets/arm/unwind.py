"""The EHABI's unwind tables: directives for an assembler, and for an object what it would make of them."""

from backsaw.emit import exceptions
from backsaw.emit.output import HERE, Output, Section, uleb128
from backsaw.mir.code import Register, Symbol
from backsaw.mir.exceptions import begin_name, has_table
from backsaw.mir.function import Function
from backsaw.mir.relocations import Relocation
from backsaw.mir.syntax import quote_name
from backsaw.stdlib import cache, lru_cache
from backsaw.targets.arm.frame import Saves
from backsaw.targets.arm.registers import LR, mask_of

TYPE_ENTRY = ".word\t{}(target2)"
PREL31 = "{}(prel31)"
_CANNOT_UNWIND = 1
_FINISH = 0xB0
_NO_RELOCATION = Relocation("NONE", 0)


@lru_cache(maxsize=128)
def _adjust(size: int) -> bytes:
    """The operation that adds `size` to the stack pointer."""
    if size > 0x200:
        return b"\xb2" + uleb128(size - 0x204 >> 2)
    sign = 0x40 if size < 0 else 0
    return bytes([sign | min(abs(size) - done, 0x100) - 4 >> 2 for done in range(0, abs(size), 0x100)])


@cache
def _pop(*registers: Register) -> tuple[str, bytes]:
    text = ".save\t{" + ", ".join([register.name for register in registers]) + "}"
    mask = mask_of(registers) >> 4
    others = mask_of(register for register in registers if register is not LR) >> 4
    if others and not others & (others + 1):
        return text, bytes([0xA0 | (LR in registers) << 3 | others.bit_length() - 1])
    return text, (0x8000 | mask).to_bytes(2, "big")


def _steps(function: Function) -> list[tuple[str, bytes]]:
    """For each step of the prologue, its directive and the operations that undo it."""
    frame, saves = function.frame, function.record(Saves)
    if "naked" in function.source.attributes or not frame.size:
        return []
    steps = [(f".pad\t#{frame.reserved_top}", _adjust(frame.reserved_top))] if frame.reserved_top else []
    steps += [_pop(*group) for group in (saves.first, saves.second) if group]
    if saves.doubles:
        names = ", ".join([register.name for register in saves.doubles])
        steps.append((f".vsave\t{{{names}}}", bytes([0xC9, 0x80 | len(saves.doubles) - 1])))
    if saves.others:
        steps.append((f".pad\t#{saves.others}", _adjust(saves.others)))
    if frame.needs_frame_pointer:
        pointer, offset = function.target.frames.frame_pointer, frame.save_size - 8
        steps.append((f".setfp\t{pointer.name}, sp, #{offset}", bytes([0x90 | pointer.number]) + _adjust(-offset)))
    elif size := frame.size - frame.save_size - frame.reserved_top:
        steps.append((f".pad\t#{size}", _adjust(size)))
    return steps


def write_unwinding(out: Output, function: Function) -> None:
    """After the function's code."""
    personality = function.unit.symbol(function.source.personality) if has_table(function) else None
    steps = _steps(function) if function.source.needs_unwinding else None
    if not out.is_text:
        _write_index(out, function, None if steps is None else b"".join([code for _, code in steps[::-1]]), personality)
        return
    for line in [".cantunwind"] if steps is None else [text for text, _ in steps]:
        out.text(line)
    if personality is not None:
        out.text(f".personality\t{quote_name(personality.name)}")
        out.text(".handlerdata")
        exceptions.write_table(out, function, TYPE_ENTRY)
    out.text(".fnend")


def _words(header: bytes, code: bytes) -> list[int]:
    """The header's last byte is left to count the words after the first."""
    data = bytearray(header + code + bytes([_FINISH]) * (-len(header + code) % 4))
    data[len(header) - 1] |= len(data) // 4 - 1
    return [int.from_bytes(data[at : at + 4], "big") for at in range(0, len(data), 4)]


def _write_index(out: Output, function: Function, code: bytes | None, personality: Symbol | None) -> None:
    text, start, entry = out.section, begin_name(function), f".Lunwind{function.number}"
    suffix = "" if text.name == ".text" else text.name
    is_inline = code is None or (personality is None and len(code) <= 3)
    if code is not None and not is_inline:
        out.switch(Section(".ARM.extab" + suffix, "a", group=text.group))
        out.align(4)
        out.label(entry)
        if personality is None:
            out.integers([*_words(b"\x81\0", code), 0], 4)
        else:
            out.address(personality.but(PREL31, 0, HERE), 4)
            out.integers(_words(b"\0", code), 4)
            exceptions.write_table(out, function, TYPE_ENTRY)
    out.switch(Section(".ARM.exidx" + suffix, "a", "0x70000001", group=text.group, link=start))
    out.align(4)
    if code is not None and personality is None:
        out.relocate(_NO_RELOCATION, function.unit.symbol(f"__aeabi_unwind_cpp_pr{0 if is_inline else 1}"))
    out.reference(start, 4, HERE, PREL31)
    if is_inline:
        out.integer(_CANNOT_UNWIND if code is None else _words(b"\x80", code)[0], 4)
    else:
        out.reference(entry, 4, HERE, PREL31)
    out.switch(text)
