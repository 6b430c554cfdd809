"""Writes fused instructions as a plug-in, and as formulas for people."""

from __future__ import annotations

import re

from backsaw.ir.types import Type
from backsaw.meanings.reading import EXTENSIONS, READS
from backsaw.mir import generic as G
from backsaw.mir.ops import COMPARES, Op
from backsaw.suggest.candidates import Shape

_NAMES: dict[Op, str] = {op: f"G.{name}" for name, op in vars(G).items() if isinstance(op, Op)}
_SHIFTS = (G.SHL, G.LSHR, G.ASHR)
_SIGNS = {G.ADD: "+", G.SUB: "-", G.MUL: "*", G.AND: "&", G.OR: "|", G.XOR: "^", G.SHL: "<<", G.LSHR: ">>"}


def _number(number: int) -> str:
    return str(number) if -256 < number < 255 else hex(number)


def formula(shape: Shape, word: Type) -> str:
    return _infix(shape) + ("" if shape.type is word else f", in {shape.type.bits} bits")


def _infix(shape: Shape, is_inner: bool = False) -> str:
    if shape.op is None:
        return _number(shape.number) if shape.is_constant else f"rs{shape.number + 1}"
    if shape.op in _SIGNS:
        text = f" {_SIGNS[shape.op]} ".join(_infix(operand, True) for operand in shape.operands)
        return f"({text})" if is_inner else text
    width = str(shape.number * 8) if shape.op in READS else ""
    return f"{shape.op.name}{width}({', '.join(map(_infix, shape.operands))})"


def mnemonics(shapes: list[Shape]) -> list[str]:
    stems = [".".join(op.name.replace(".", "") for op in shape.operations) for shape in shapes]
    return [
        stem + (f".{stems[: at + 1].count(stem)}" if stems.count(stem) > 1 else "") for at, stem in enumerate(stems)
    ]


def _tree(shape: Shape, context: Type | None, word: Type, is_meaning: bool) -> str:
    """What has the type of its `context` need not say so."""
    typed = "" if shape.type is context else f".of({shape.type.name.upper()})"
    op = shape.op
    if shape.is_constant:
        return _number(shape.number)
    if op is None and is_meaning:
        return f"G.TRUNC(rs{shape.number + 1}){typed}" if typed and shape.type is not word else f"rs{shape.number + 1}"
    if op is None:
        return "xy"[shape.number] + typed
    changes_type = op in (*EXTENSIONS, G.TRUNC) or op.flags & COMPARES
    inner = (
        word
        if op in READS or (changes_type and is_meaning and op is not G.TRUNC)
        else None
        if changes_type
        else shape.type
    )
    contexts = [word if op is G.SELECT and at == 0 else inner for at in range(len(shape.operands))]
    operands = [_tree(each, own, word, is_meaning) for each, own in zip(shape.operands, contexts, strict=True)]
    amount = shape.operands[-1]
    if is_meaning and op in (*_SHIFTS, G.ROTL, G.ROTR, G.FSHL, G.FSHR) and not amount.is_constant:
        operands[-1] = f"G.ZEXT({operands[-1]})" if amount.type.bits < shape.type.bits else operands[-1]
        operands[-1] = f"wrapped({operands[-1]})" if op in _SHIFTS else operands[-1]
    sized = f".sized({shape.number})" if op in READS else ""
    return f"{_NAMES[G.SEXT if is_meaning and op is G.ANYEXT else op]}({', '.join(operands)}){sized}{typed}"


def plugin_text(shapes: list[Shape], package: str, word: Type, comments: list[str]) -> str:
    """`comments` has one for the file, and may have one for each instruction."""
    declarations, patterns, names = [], [], []
    for code, (shape, mnemonic) in enumerate(zip(shapes, mnemonics(shapes), strict=True)):
        name, means = mnemonic.upper().replace(".", "_"), _tree(shape, word, word, True)
        arguments = [f'"{mnemonic}"', str(code), f"means={means}" if shape.type is word else f"means=G.SEXT({means})"]
        arguments += ["sources=1"] * (shape.sources == 1) + ["flags=LOADS"] * any(
            op in READS for op in shape.operations
        )
        declarations += [f"# {comment}" for comment in comments[code + 1 : code + 2]]
        declarations.append(f"{name} = custom({', '.join(arguments)})")
        holes = ", ".join("xy"[: shape.sources])
        patterns.append(f"    target.patterns.select({_tree(shape, None, word, False)}, {name}({holes}))")
        names.append(name)
    extend = ["def extend(target):", f"    target.add_instructions({', '.join(names)})", *patterns]
    body = "\n".join([f'ISAS = ["{package}"]', "", *declarations, "", "", *extend])
    offered = {"ir.types": "I32 I64", "mir.means": "wrapped", "mir.ops": "LOADS", "select.patterns": "x y"}
    imports = ["from backsaw.mir import generic as G"]
    for module, words in (offered | {f"targets.{package}.custom": "custom rs1 rs2"}).items():
        if used := [each for each in words.split() if re.search(rf"\b{each}\b", body)]:
            imports.append(f"from backsaw.{module} import {', '.join(used)}")
    return "\n".join([f"# {comments[0]}", "", *sorted(imports), "", body, ""])
