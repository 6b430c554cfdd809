"""Like signatures.py, for the types on which the psABIs are vague or silent. The peer is clang.

Each function takes some ordinary arguments, one odd one, and two more whose places depend on it.
"""

import random

from tests.generators.signatures import PREAMBLE

VECTORS = [("char", 2), ("char", 4), ("short", 2), ("char", 8), ("int", 2), ("float", 2), ("short", 3), ("float", 3)]
VECTORS += [("int", 1), ("float", 1), ("double", 1), ("long long", 1), ("char", 16), ("short", 8), ("int", 4)]
VECTORS += [("float", 4), ("double", 2), ("long long", 2), ("int", 8), ("float", 8), ("double", 4)]
LEADS = [[], ["int"], ["int"] * 3, ["int"] * 7, ["int"] * 9, ["float"], ["double"] * 7, ["float"] * 15 + ["int"] * 8]


def odd_types(machine):
    """For each name: its definition as `T`, and each scalar in it as a format and a type."""
    floats = ["float", "double", *["long double"] * machine.supports("libc")]
    halves = ["_Float16"] if machine.isa in ("riscv", "arm", "x86", "aarch64") else []
    # On n64, i128 is also __int128, which GCC aligns and llc does not.
    widest = 127 if machine.isa == "mips" and machine.bits == 64 else 128
    plain = [f"{sign}_BitInt({bits})" for sign in ("", "unsigned ") for bits in (2, 17, 33, 37, 63, 65, 100, widest)]
    types = {name: (f"typedef {name} T;", [("{}", name)]) for name in plain + halves}
    for part in [*floats, *halves, "char", "int", "long long"]:
        types[f"complex {part}"] = f"typedef _Complex {part} T;", [("__real__ {}", part), ("__imag__ {}", part)]
    for lane, count in VECTORS:
        lanes = [(f"{{}}[{index}]", lane) for index in range(count)]
        size = "ext_vector_type(3)" if count == 3 else f"vector_size({count} * sizeof({lane}))"
        types[f"{count} x {lane}"] = f"typedef {lane} T __attribute__(({size}));", lanes

    def record(members, *scalars):
        leaves = [("{}." + path, type) for path, type in scalars]
        types[f"struct {members}"] = f"typedef struct {{ {members} }} T;", leaves

    record("")
    record("struct {} e; float f;", ("f", "float"))
    record("float f; int z[0]; double d;", ("f", "float"), ("d", "double"))
    for align in (8, 16, 32):
        for type in ("int", "float"):
            record(f"_Alignas({align}) {type} a; {type} b;", ("a", type), ("b", type))
    for bytes, last in [(8, 1), (16, 3)]:
        vector = f"float __attribute__((vector_size({bytes})))"
        record(f"{vector} a;", (f"a[{last}]", "float"))
        record(f"{vector} a, b;", ("a[0]", "float"), (f"b[{last}]", "float"))
    for half in halves:
        record(f"{half} a, b, c;", ("a", half), ("c", half))
        record(f"{half} a; int b;", ("a", half), ("b", "int"))
    return types


def _place(path, name, type):
    """Halves are handled by their bits, since not every runtime can compare them."""
    return f"*(unsigned short *)&{path.format(name)}" if type == "_Float16" else path.format(name)


def _literal(rng, type):
    if "BitInt" in type:
        return f"({type})((unsigned _BitInt(128)){rng.getrandbits(64)}u << 64 | {rng.getrandbits(64)}u)"
    return str(rng.randrange(0x7000)) if type == "_Float16" else f"({type}){rng.randint(-120, 120)}"


def _function(rng, number, name, definition, leaves, lead):
    odd = f"T{number}"
    types = [*lead, odd, "int", "double"]
    values = [
        (_place(path, f"a{index}", leaf), _literal(rng, leaf))
        for index, type in enumerate(types)
        for path, leaf in (leaves if type == odd else [("{}", type)])
    ]
    results = [(_place(path, "result", leaf), _literal(rng, leaf)) for path, leaf in leaves]

    def assign(pairs):
        return " ".join(f"{place} = {value};" for place, value in pairs)

    def check(pairs, what):
        test = " & ".join(["1", *(f"({place} == {value})" for place, value in pairs)])
        return f"  CHECK({test}); // {what} {name} after {len(lead)} {lead[:1]}"

    variables = [f"{type} a{index}" for index, type in enumerate(types)]
    return [
        definition.replace(" T", f" {odd}"),
        f"{odd} NAME(SELF, {number})({', '.join(variables)}) {{",
        check(values, "argument"),
        f"  {odd} result; {assign(results)} return result;\n}}",
        f"{odd} NAME(PEER, {number})({', '.join(variables)});",
        f"NOINLINE void NAME(SELF, call{number})(void) {{",
        f"  {'; '.join(variables)}; {assign(values)}",
        f"  {odd} result = NAME(PEER, {number})({', '.join(f'a{index}' for index in range(len(types)))});",
        check(results, "result"),
        "}",
    ]


def program(seed, machine, names):
    """For the types of those names. Compile it with -fno-strict-aliasing."""
    rng, types = random.Random(seed), odd_types(machine)
    lines = [
        line
        for number, name in enumerate(names)
        for line in _function(rng, number, name, *types[name], rng.choice(LEADS))
    ]
    calls = [f"NAME({side}, call{number})" for number in range(len(names)) for side in ("SELF", "PEER")]
    main = f"int main(void) {{ {' '.join(f'void {call}(void); RUN({call});' for call in calls)} return failures(); }}"
    return "\n".join([PREAMBLE, *lines, "#ifdef MAIN\n#ifndef RUN\n#define RUN(f) f()\n#endif", main, "#endif\n"])
