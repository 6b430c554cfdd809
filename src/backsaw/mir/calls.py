"""Calls, and the vocabulary in which an ABI says where arguments go."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.ir.types import Type
from backsaw.mir.code import Block, Detail, Instr, Register, RegisterSet, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.machine.hooks import Frames


@final
class Parameter:
    """An argument or a result. `leaves` are the scalars and vectors in `type`; pointers have become words."""

    def __init__(self, type: Type, leaves: list[Type], extension: str = "") -> None:
        self.type = type
        self.leaves = leaves
        self.extension = extension  # "signext", "zeroext" or nothing
        self.named = True  # false in the variadic part of a call
        self.sret = False
        self.nest = False
        self.inreg = False  # to some ABIs, a part of a struct
        self.byval = False  # the one leaf points at `size` bytes to copy
        self.size = 0  # of a byval object or an aggregate
        self.align = 0  # likewise
        self.stack_align = 0

    def key(self) -> str:
        """Equal only for parameters that every ABI places alike."""
        is_marked = self.byval or self.sret or self.nest or self.inreg or self.stack_align != 0 or not self.named
        if is_marked or self.type.is_aggregate:
            traits = [self.named, self.sret, self.nest, self.inreg, self.byval, self.size, self.align, self.stack_align]
            return f"{self.type.kind}{self.leaves}{self.extension}{traits}"
        return self.leaves[0].name + self.extension if self.leaves else "void"


@final
class Convention:
    """What a caller and a callee agree on, whatever their signature.

    Arguments travel in `integers`, `floats` and `vectors`, first ones first. A callee keeps `saved`, and a caller
    counts on nothing in `clobbers`.
    """

    def __init__(self, saved: RegisterSet, clobbers: RegisterSet) -> None:
        self.saved = saved
        self.clobbers = clobbers
        self.foreign_clobbers: RegisterSet | None = None  # if a linker's stubs, which know only C's, lose others
        self.integers: list[Register] = []
        self.floats: list[Register] = []
        self.vectors: list[Register] = []
        self.static_chain: Register | None = None  # for a `nest` parameter
        self.pops = False  # the callee removes its arguments from the stack
        self.least_stack = 0  # bytes for arguments that every caller provides, so that tail calls can pass more


@final
class Handler:
    """What an interrupt handler owes the code that it interrupts: it keeps `saved`, and leaves by `returning`.

    `frames` plans and writes its prologue and epilogues, in place of the target's.
    """

    def __init__(self, saved: RegisterSet, returning: Op, frames: Frames) -> None:
        self.saved = saved
        self.returning = returning
        self.frames = frames


_UNSET: Final = Convention(RegisterSet([]), RegisterSet([]))


@final
class Signature:
    """Calls that are alike may share one. legalize.calls looks up its `convention` and `assignment`."""

    def __init__(self, parameters: list[Parameter], result: Parameter, variadic: bool, convention: str) -> None:
        self.parameters = parameters
        self.result = result
        self.variadic = variadic
        self.convention_name = convention  # as the IR spells it; C's is empty
        self.convention = _UNSET
        self.assignment: Assignment | None = None

    def key(self) -> str:
        ending = "..." if self.variadic else "."
        return ";".join([self.convention_name, self.result.key()] + [p.key() for p in self.parameters]) + ending


@final
class Piece:
    """The bits of leaf `leaf` from `shift` up, carried as the legal `type` in `register` or at stack `offset`.

    A leaf narrower than its pieces is first extended as `extension` says. Of a byval object, `shift` counts bytes.
    """

    def __init__(
        self,
        type: Type,
        register: Register | None = None,
        offset: int = 0,
        *,
        leaf: int = 0,
        shift: int = 0,
        extension: str = "",
    ) -> None:
        self.type = type
        self.register = register
        self.offset = offset
        self.leaf = leaf
        self.shift = shift
        self.extension = extension
        self.is_trusted = True  # the receiver may count on that extension


@final
class Placement:
    """Where one parameter goes.

    The leaves in `indirect` (or the byval object) are copied, and their piece carries the copy's address. Otherwise a
    byval object lies at stack offset `home`, apart from leading words that `pieces` carry in registers; the callee
    stores those at home, which may be below the incoming stack pointer.
    """

    def __init__(self, pieces: list[Piece], indirect: list[int] | None = None, home: int = 0) -> None:
        self.pieces = pieces
        self.indirect: list[int] = indirect or []
        self.home = home


@final
class Assignment:
    """An ABI's answer for one signature. Stack offsets count from the stack pointer at the call."""

    def __init__(self, parameters: list[Placement], result: Placement, stack_size: int) -> None:
        self.parameters = parameters
        self.result = result
        self.stack_size = stack_size
        # What the parameters leave to the unnamed arguments of a variadic function. Set by mir.places.
        self.free_integers: list[Register] = []
        self.free_floats: list[Register] = []
        self.unnamed_home: int | None = None  # of the first, once the free integer registers are stored
        # Set by legalize.calls.
        self.hidden_result = False  # the result goes through a pointer, added as the first parameter
        self.popped = 0  # bytes that the callee takes off the stack
        self.has_copies = False  # some argument is byval, or passed by the address of a copy
        self.whole_arguments: list[Piece] | None = None  # if one piece holds each leaf, at most extended
        self.whole_results: list[Piece] | None = None
        self.result_registers: list[Value] = []


@final
class Route:
    """How a call reaches its callee: by `op` with `operands`, once the `steps` have run.

    The route to a symbol serves every like call of it in the module, so it must not depend on the caller.
    """

    def __init__(self, op: Op, operands: list[Value], uses_table: bool = False) -> None:
        self.op = op
        self.operands = operands
        self.uses_table = uses_table  # as in `Frame`
        self.steps: list[Instr] = []
        # What it was asked for.
        self.assignment: Assignment | None = None
        self.is_tail = False

    def after(self, op: Op, results: list[Value], sources: list[Value]) -> Route:
        """Adds a step, whose results are physical registers."""
        self.steps.append(Instr(op, results, sources, None))
        return self


@final
class LandingPad:
    """Where one invoke lands. `actions` are type numbers: positive catches, negative filters, 0 a cleanup."""

    def __init__(self, block: Block, actions: list[int]) -> None:
        self.block = block
        self.actions = actions


@final
class Call(Detail):
    """The `detail` of a call. One with a `landing` ends its block, whose successors are the return and the pad."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.tail = False  # a return of its result follows
        self.must_tail = False  # by `musttail`, or by the guarantee of tailcc
        self.profiles = False  # the callee is `mcount`, which each ABI calls in its own way
        self.may_throw = False
        self.returns_twice = False
        self.landing: LandingPad | None = None
