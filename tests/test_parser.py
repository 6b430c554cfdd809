"""What the parser makes of valid IR."""

import random
import re
import struct

import pytest

from backsaw.ir import code, values
from backsaw.ir.limits import MAX_INTEGER_BITS, MAX_LANES, MAX_NESTING
from tests.harness.build import ROOT, Build
from tests.harness.machines import MACHINES
from tests.harness.parsing import EVERYTHING, outline, parse


def constant(text):
    return parse(f"@x = global {text}")[1]["x"]


def test_globals():
    module, definitions = parse(EVERYTHING)
    assert module.source_filename == "every thing; {not a comment}.c"
    assert module.flags == {"Debug Info Version": 3, "target-abi": "lp64d"}
    assert module.address_taken == {"control": {"left", "the end"}}
    assert definitions["text"].data == b'a";{\\}\xffz\0'
    assert definitions["other"].name == "head"
    assert module.globals["caf\xc3\xa9 au lait"].section == ".data.x"
    assert module.globals["local"].thread_local == "initialexec"
    assert not module.globals["outside"].defined
    shared = module.globals["shared"]
    assert (shared.linkage, shared.visibility, shared.comdat) == ("linkonce_odr", "hidden", "shared")
    assert (shared.attributes["uwtable"], shared.attributes["frame-pointer"]) == ("sync", "all")
    result, copy, byte = module.globals["optional"].parameters
    assert (result.sret, copy.byval.name, copy.align, byte.extension) == (True, "%pair", 8, "zeroext")


def test_instructions():
    _, bodies = parse(EVERYTHING)
    first = {each.opcode: each for name in ("control", "memory", "shared") for each in instructions(bodies[name])[::-1]}
    assert first["add"].flags == code.NSW | code.NUW
    assert first["add"].operands[0] is bodies["shared"].parameters[0]
    assert first["sdiv"].operands[0] is first["add"].result
    assert (first["atomicrmw"].variant, first["atomicrmw"].flags) == ("umin", code.SINGLE_THREAD)
    assert (first["cmpxchg"].ordering, first["cmpxchg"].failure_ordering) == (code.ACQ_REL, code.MONOTONIC)
    assert first["cmpxchg"].type.name == "{ i16, i1 }"
    assert [case.number for case in first["switch"].operands[1:]] == [0, 255]
    assert [block.name for block in first["switch"].targets] == ["the end", "left", "loop"]
    assert (first["br"].weights, first["invoke"].debug_location) == ([1, 2000], 5)


def instructions(body):
    return [instruction for block in body.blocks for instruction in block.instructions]


SAVED = {
    "CR": lambda text: text.replace("\n", "\r"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(r'("[^"\n]*")| +', lambda found: found[1] or "\t", text),
    "no indentation": lambda text: re.sub(r"(?m)^ +", "", text),
    "all indented": lambda text: re.sub(r"(?m)^", "    ", text),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "no last newline": str.rstrip,
    "a comment on every line": lambda text: text.replace("\n", ' ; @é = "define {\n'),
    "a last comment without a newline": lambda text: text + "; }",
    "one line": lambda text: re.sub(r"(?m)(^| ); .*$", "", text).replace("\n", " "),
    "a word on each line": lambda text: re.sub(r'("[^"\n]*"|;.*)| ', lambda found: found[1] or "\n", text),
    "needless quotes": lambda text: re.sub(r"([@%])(head|pair|left|control|key)\b", r'\1"\2"', text),
    "a name in UTF-8": lambda text: text.replace("\\C3\\A9", "é"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_means_the_same_however_it_is_saved(way):
    assert SAVED[way](EVERYTHING) != EVERYTHING
    assert outline(SAVED[way](EVERYTHING)) == outline(EVERYTHING)


@pytest.mark.parametrize("name", ["a b", "1", "é€à…", "x;y", "{", "define", "a:", "(", "a,b=c", "@", "tab\there"])
def test_any_quoted_name(name):
    text = (
        "T = type { i8 }\nG = global T { i8 1 }\ndefine T F(ptr P) {\n br label B\nL:\n V = load T, ptr G\n ret T V\n}"
    )
    spellings = {"T": '%"{}"', "G": '@"{}"', "F": '@"{}f"', "P": '%"{}p"', "B": '%"{}"', "L": '"{}"', "V": '%"{}v"'}
    module, definitions = parse(re.sub("[A-Z]", lambda found: spellings[found[0]].format(name), text))
    held = name.encode().decode("latin-1")
    assert list(module.globals) == [held, held + "f"]
    block = definitions[held + "f"].blocks[1]
    assert (block.name, block.instructions[0].operands[0].name) == (held, held)


def test_typed_pointers_read_as_ptr():
    text = """
        %list = type { LIST, FUNCTION }
        @head = global %list { LIST @head, FUNCTION @get }
        @bytes = global BYTES CAST
        define i32 @get(LIST %p, ...) {
          %at = getelementptr %list, LIST %p, i32 0, i32 1
          %callee = load FUNCTION, FIELD %at
          %result = call i32 (LIST, ...) %callee(LIST null, <2 x BYTES> zeroinitializer)
          ret i32 %result
        }"""
    typed = {"LIST": "%list*", "FUNCTION": "i32 (%list*, ...)*", "FIELD": "i32 (%list*, ...)**", "BYTES": "i8*"}
    old = re.sub("[A-Z]+", lambda found: typed.get(found[0], "bitcast (%list* @head to i8*)"), text)
    assert outline(old) == outline(re.sub("[A-Z]+", "ptr", text.replace("CAST", "@head")))


@pytest.mark.parametrize(
    ("text", "bits"),
    [
        ("i1 true", 1),
        ("i8 -128", 0x80),
        ("i8 255", 0xFF),
        ("i77 -1", (1 << 77) - 1),
        ("i32 u0xFFFF", 0xFFFF),
        ("i32 zeroinitializer", 0),
        ("double -0.0", 1 << 63),
        ("double 0x7FF0000000000001", 0x7FF0000000000001),
        ("float 1.5", 0x3FC00000),
        ("float 0x36A0000000000000", 1),
        ("float 0xFFF8000020000000", 0xFFC00001),
        ("half 0xH7BFF", 0x7BFF),
        ("half 65504.0", 0x7BFF),
        ("bfloat 0xR3F80", 0x3F80),
        ("fp128 0xL00000000000000013FFF000000000000", 0x3FFF << 112 | 1),
        ("ppc_fp128 0xM3FF00000000000003C90000000000000", 0x3C90 << 112 | 0x3FF0 << 48),
    ],
)
def test_literal(text, bits):
    assert (constant(text).kind, constant(text).number) == (values.NUMBER, bits)


def test_random_floats_keep_their_bits():
    rng = random.Random(0)
    for bits in [rng.getrandbits(rng.choice([8, 24, 32])) & ~(1 << 23 + rng.randrange(8)) for _ in range(300)]:
        (number,) = struct.unpack(">f", bits.to_bytes(4))
        assert constant(f"float 0x{struct.pack('>d', number).hex()}").number == bits
        assert constant(f"float {number:.17e}").number == bits


def test_the_limits_themselves_are_accepted():
    assert constant(f"i{MAX_INTEGER_BITS} 1{'0' * 19000}").number == 10**19000
    assert constant(f"<{MAX_LANES} x i1> zeroinitializer").type.count == MAX_LANES
    assert constant(f"{'[1 x ' * MAX_NESTING}i8{']' * MAX_NESTING} undef").type.depth == MAX_NESTING


def test_memory_may_hold_more_than_a_value_can():
    huge = "[4000000000 x i8]"
    _, definitions = parse(f"@x = global {huge} zeroinitializer\ndefine void @f() {{ alloca {huge} ret void }}")
    assert definitions["x"].type is definitions["f"].blocks[0].instructions[0].source_type


def test_a_long_chain_of_blocks_needs_no_deep_stack():
    chain = "".join(f"br label %b{i}\nb{i}:\n" for i in range(5000))
    _, bodies = parse(f"define i8 @f() {{\n%x = add i8 1, 2\n{chain}ret i8 %x\n}}")
    assert len(bodies["f"].reachable) == 5001


def test_unreachable_code_is_free_of_dominance():
    _, bodies = parse("define void @f() {\n ret void\ndead:\n %x = add i8 %y, 1\n %y = add i8 %x, 1\n ret void\n}")
    assert (len(bodies["f"].blocks), len(bodies["f"].reachable)) == (2, 1)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -g"])
@pytest.mark.parametrize("name", ["globals.c", "computed-goto.c", "threads.c", "exceptions.cpp"])
def test_clang_output(name, flags, tmp_path):
    text = Build(MACHINES["powerpc"], 0, tmp_path).front_end(ROOT / "tests/programs" / name, flags).read_text()
    module, definitions = parse(text)
    assert len(module.globals) == len(re.findall(r"(?m)^(@|define|declare)", text))
    stores = [each for body in definitions.values() if isinstance(body, code.Body) for each in instructions(body)]
    assert sum(each.opcode == "store" for each in stores) == text.count("\n  store ")
