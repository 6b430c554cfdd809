"""A C file of functions with random signatures, to be compiled once by each of two compilers.

With -DSELF=a -DPEER=b it defines the functions `a_N`, which check their arguments, and `a_calls`, which calls each
`b_N` and checks its result. Every check has its own line.
"""

import random
from dataclasses import dataclass

INTEGERS = {"_Bool": 1, **{f"{sign}int{bits}_t": bits for sign in ("", "u") for bits in (8, 16, 32, 64)}}
FLOATS = ["float", "double"]
PROMOTED = ["int32_t", "uint32_t", "int64_t", "double", "void *"]  # what `...` leaves as it is
PREAMBLE = """#include "check.h"
#define PASTE(a, b) a##_##b
#define NAME(side, name) PASTE(side, name)
"""


@dataclass
class CType:
    name: str
    leaves: list[tuple[str, str]]  # the path to each scalar that holds a value, and that scalar's type


def scalar(name):
    return CType(name, [("", name)])


class Generator:
    def __init__(self, seed, machine):
        self.rng, self.typedefs = random.Random(seed), []
        self.scalars = [*INTEGERS, *FLOATS, *FLOATS, "void *"]
        self.rare = ["__int128"] if machine.bits == 64 else []
        self.rare += ["long double"] if machine.supports("libc") else []
        # On 32-bit PowerPC clang's va_arg aligns an aggregate's slot, although that holds only a pointer.
        self.variadic_aggregates = 0 if (machine.isa, machine.bits) == ("powerpc", 32) else 0.25

    def any_scalar(self):
        return scalar(self.rng.choice(self.rare if self.rare and self.rng.random() < 0.06 else self.scalars))

    def aggregate(self, nested=False):
        rng, keyword = self.rng, "struct"
        match rng.randrange(7):
            case 0 | 1:  # homogeneous, and just too long to be
                members = [(scalar(rng.choice(FLOATS)), 0)] * rng.choice([1, 2, 2, 3, 4, 5, 8, 9])
            case 2:  # a float beside one other scalar
                members = rng.sample([(scalar(rng.choice(FLOATS)), 0), (self.any_scalar(), 0)], 2)
            case 3:
                members = [
                    (scalar(rng.choice(["uint8_t", "int16_t", "float"])), rng.choice([1, 2, 3, 5, 7, 9, 17, 70]))
                ]
            case 4:
                keyword, members = "union", [(self.any_scalar(), rng.choice([0, 0, 3])) for _ in range(2)]
            case _:
                members = [
                    (self.any_scalar() if nested or rng.random() < 0.8 else self.aggregate(True), rng.choice([0, 0, 2]))
                    for _ in range(rng.randint(1, 4))
                ]
        fields, leaves, name = "", [], f"T{len(self.typedefs)}"
        for i, (type, length) in enumerate(members):
            fields += f" {type.name} m{i}{f'[{length}]' if length else ''};"
            elements = [f"[{n}]" for n in sorted({0, length // 2, length - 1})] if length else [""]
            if keyword == "struct" or i == 0:
                leaves += [(f".m{i}{element}{path}", leaf) for element in elements for path, leaf in type.leaves]
        self.typedefs.append(f"typedef {keyword} {{{fields} }} {name};")
        return CType(name, leaves)

    def any_type(self):
        return self.aggregate() if self.rng.random() < 0.35 else self.any_scalar()

    def literal(self, type):
        rng = self.rng
        if type == "__int128":
            return f"((__int128){rng.getrandbits(62)} << 64 | {rng.getrandbits(64)}u)"
        if type in INTEGERS or type == "void *":
            return f"({type}){rng.getrandbits(INTEGERS.get(type, 31)):#x}u"
        return f"({type}){rng.uniform(-1000, 1000).hex()}"

    def variable(self, type, name):
        """Its definition with random contents, and the checks that a variable of that name holds them."""
        values = [(path, self.literal(leaf)) for path, leaf in type.leaves]
        contents = ", ".join(f"{path} = {value}" if path else value for path, value in values)
        test = " & ".join(f"({name}{path} == {value})" for path, value in values)
        return f"  static {type.name} {name} = {{{contents}}};", f"  CHECK({test});"

    def function(self, number):
        rng = self.rng
        # A run of one scalar uses up a register file, so that what follows is split or goes on the stack.
        fixed = [scalar(rng.choice(PROMOTED[:4] + FLOATS))] * rng.choice([0, 0, 0, 1, 3, 7, 8, 13])
        fixed += [self.any_type() for _ in range(rng.randint(1, 5))]
        extra = []
        if rng.random() < 0.3:
            fixed.append(scalar(rng.choice(PROMOTED)))
            for _ in range(rng.randint(1, 9)):
                is_aggregate = rng.random() < self.variadic_aggregates
                extra.append(self.aggregate() if is_aggregate else scalar(rng.choice(PROMOTED)))
        result = self.any_type() if rng.random() < 0.6 else self.aggregate()
        arguments = [self.variable(type, f"a{i}") for i, type in enumerate(fixed + extra)]
        make_result, check_result = self.variable(result, "result")
        parameters = ", ".join([*(f"{type.name} a{i}" for i, type in enumerate(fixed)), *["..."] * bool(extra)])
        fetch = [f"  va_list rest; va_start(rest, a{len(fixed) - 1});"] * bool(extra)
        fetch += [f"  {type.name} a{i} = va_arg(rest, {type.name});" for i, type in enumerate(extra, len(fixed))]
        return [
            f"{result.name} NAME(SELF, {number})({parameters}) {{",
            *fetch,
            *(check for _, check in arguments),
            make_result,
            "  return result;\n}",
            f"{result.name} NAME(PEER, {number})({parameters});",
            f"static NOINLINE void call{number}(void) {{",
            *(definition for definition, _ in arguments),
            f"  {result.name} result = NAME(PEER, {number})({', '.join(f'a{i}' for i in range(len(arguments)))});",
            check_result,
            "}",
        ]


def program(seed, machine, count):
    generator = Generator(seed, machine)
    functions = [line for number in range(count) for line in generator.function(number)]
    calls = f"void NAME(SELF, calls)(void) {{ {' '.join(f'call{number}();' for number in range(count))} }}"
    main = "#ifdef MAIN\nint main(void) { void NAME(PEER, calls)(void); NAME(SELF, calls)(); NAME(PEER, calls)(); "
    return "\n".join([PREAMBLE, *generator.typedefs, *functions, calls, main + "return failures(); }\n#endif\n"])
