"""Proves machine code against its IR. It has its own models of the ISAs, and shares only the parser with the compiler.

evaluator, operations    the values of the IR; floats serves the code too
image, isa/, pcode       the object, linked at fixed addresses and decoded; a caller may add decoders of its own
passing, abi, runtime    conventions, and the routines that a back end calls
witness                  where the compiler says that its values are: guesses, never trusted
check, verdict           one function after another, by one of two methods:
lockstep/, normal/       whole functions, with the IR and the code side by side
enumeration              those without calls or loops: each `Run` of spec against each `Ending` of explore, by claims
atomicity, mappings      what both ask of an atomic operation
counterexamples, replay  the inputs that refute, and what QEMU makes of them
trial/                   runs on numbers, which may refute what is not proved
matrix, audit            every atomic operation, through any compiler
report, overview         the pages of an audit and of a module, whose text is in totals
"""

from importlib.util import find_spec

from backsaw.errors import CompileError


def require_packages() -> None:
    if not all(map(find_spec, ("bitwuzla", "pypcode", "elftools"))):
        raise CompileError("proving needs a solver and instruction semantics: pip install 'backsaw[verify]'")
