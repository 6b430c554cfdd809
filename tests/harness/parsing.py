"""Parses the whole of a module, which the compiler does only piece by piece."""

from backsaw.ir.module import FUNCTION
from backsaw.ir.parser import decode, parse_body, parse_initializer, parse_module
from tests.harness.build import ROOT

EVERYTHING = (ROOT / "tests/samples/everything.ll").read_text()


def parse(source):
    """The module, and the body or initialiser of each definition. `source` is bytes, or text to save as UTF-8."""
    module = parse_module(decode(source.encode() if isinstance(source, str) else source), "in.ll")
    return module, {
        name: (parse_body if symbol.kind == FUNCTION else parse_initializer)(module, symbol)
        for name, symbol in module.globals.items()
        if symbol.defined
    }


def value_outline(value):
    return (
        value.kind,
        value.type.name,
        value.number,
        value.name,
        value.text,
        value.data,
        *map(value_outline, value.elements),
    )


def instruction_outline(instruction):
    operands, targets = map(value_outline, instruction.operands), (block.name for block in instruction.targets)
    details = instruction.variant, instruction.flags, instruction.align, instruction.ordering, instruction.weights
    return instruction.opcode, instruction.type.name, *details, *operands, *targets


def outline(source):
    """What a module means, whatever its spacing."""
    module, definitions = parse(source)
    lines = [(module.source_filename, module.triple, module.data_layout, module.flags, module.address_taken)]
    for name, symbol in module.globals.items():
        lines.append((name, symbol.type.name, symbol.linkage, symbol.section, symbol.align, symbol.attributes))
        if symbol.defined and symbol.kind == FUNCTION:
            lines += [instruction_outline(each) for block in definitions[name].blocks for each in block.instructions]
        elif symbol.defined:
            lines.append(value_outline(definitions[name]))
    return lines
