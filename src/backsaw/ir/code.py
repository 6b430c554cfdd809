"""Function bodies in LLVM IR."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.ir.dominance import Node
from backsaw.ir.requests import Requests
from backsaw.ir.types import VOID, Type, has_scalable
from backsaw.ir.values import Value

if TYPE_CHECKING:
    from backsaw.ir.records import Records

# Instruction.flags
NSW: Final = 1
NUW: Final = 2
EXACT: Final = 4
DISJOINT: Final = 8
NNEG: Final = 16
SAMESIGN: Final = 32
INBOUNDS: Final = 64
VOLATILE: Final = 128
WEAK: Final = 256
SINGLE_THREAD: Final = 512
TAIL: Final = 1024
MUST_TAIL: Final = 2048
CLEANUP: Final = 4096
CONTRACT: Final = 8192  # also set by `fast`
NO_NANS: Final = 16384  # likewise
REASSOCIATE: Final = 32768  # likewise
UNPREDICTABLE: Final = 65536  # it has !unpredictable

# Atomic orderings; `unordered` reads as MONOTONIC.
NOT_ATOMIC: Final = 0
MONOTONIC: Final = 1
ACQUIRE: Final = 2
RELEASE: Final = 3
ACQ_REL: Final = 4
SEQ_CST: Final = 5


@final
class Attributes:
    """What a parameter or result says about how it is passed. `PLAIN` is shared by all that say nothing."""

    def __init__(self) -> None:
        self.extension = ""  # "signext", "zeroext" or nothing
        self.byval: Type | None = None
        self.element_type: Type | None = None
        self.sret = False
        self.nest = False
        self.noalias = False  # only a hint
        self.inreg = False
        self.align = 0  # kept only beside byval, and on the arguments of intrinsics
        self.stack_align = 0


PLAIN: Final = Attributes()


@final
class CallSite:
    def __init__(
        self,
        type: Type,
        convention: str,
        arguments: list[Attributes],
        result: Attributes,
        attributes: dict[str, str],
    ) -> None:
        self.type = type  # the function type, spelled or implied
        self.convention = convention  # empty for ccc
        self.arguments = arguments
        self.result = result
        self.attributes = attributes  # the call's own function attributes, groups resolved; read only


@final
class Instruction:
    """`operands` and `targets` stand in the order of the text, with these particulars:

    call, invoke, callbr  the callee, then the arguments; targets: normal, then unwind or indirect
    switch                the value, then the case constants; targets: the default, then the cases
    phi                   `targets` are the incoming blocks
    alloca                `source_type` is allocated; the one operand, if any, is the count
    extract-, insertvalue `indices`
    landingpad            one operand a clause: a pointer is a catch, an array a filter
    icmp, fcmp, atomicrmw `variant` is the predicate or the operation
    """

    def __init__(self, opcode: str, operands: list[Value], position: int) -> None:
        self.opcode = opcode
        self.operands = operands
        self.position = position  # for `Module.error_at`
        self.result: Value | None = None  # a LOCAL, for every instruction that is not void
        self.type: Type = VOID  # of the result
        self.source_type: Type = VOID  # of an alloca or a getelementptr
        self.targets: list[Block] = NO_BLOCKS
        self.indices: list[int] = NO_NUMBERS
        self.weights: list[int] = NO_NUMBERS  # !prof branch_weights, one for each target, or for each value of a select
        self.variant = ""
        self.flags = 0
        self.align = 0  # 0 where the text gives none
        self.ordering = NOT_ATOMIC
        self.failure_ordering = NOT_ATOMIC
        self.call: CallSite | None = None
        self.debug_location = -1  # the number of its !dbg node

    def names_scalable(self) -> bool:
        types = [self.type, self.source_type] + [operand.type for operand in self.operands]
        return any([has_scalable(type) for type in types])

    def twin(self) -> Instruction:
        """Another object for the same place in the text, to be the origin of other code."""
        made = Instruction(self.opcode, self.operands, self.position)
        made.result, made.type, made.call, made.debug_location = self.result, self.type, self.call, self.debug_location
        made.flags, made.indices = self.flags, self.indices
        return made


@final
class Block(Node):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.index = -1  # in `Body.blocks`
        self.instructions: list[Instruction] = []


NO_BLOCKS: Final[list[Block]] = []
NO_NUMBERS: Final[list[int]] = []


@final
class Body:
    """Well typed and in SSA form: the parser accepts nothing else."""

    def __init__(self, parameters: list[Value], blocks: list[Block], reachable: list[Block], local_count: int) -> None:
        self.parameters = parameters
        self.blocks = blocks  # as written
        self.reachable = reachable  # in reverse postorder
        self.local_count = local_count
        self.requests: Requests = {}
        self.records: Records | None = None  # if the function has debug information
