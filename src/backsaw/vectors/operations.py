"""The generic operations on whole vector registers, besides mir.generic's lanewise ones. Import this module as `V`.

A *register type* is a vector that fills a register, such as <8 x i16>. A register holds its bytes as memory would, so
lane 0 is the first in either byte order, and reading it as another register type costs nothing. A comparison gives
integer lanes of all ones or all zeros, which a select takes. A constant has the same `number` in every lane.
"""

from backsaw.mir import generic as G
from backsaw.mir.ops import Op


def _op(name: str) -> Op:
    return Op(name, generic=True, size=0)


VIEW = _op("view")  # the first bytes of a register, or of a scalar in one, as another type; the core selects it
SPLAT = _op("splat")  # a scalar
SPLAT_LANE = _op("splat.lane")  # register, index
EXTRACT = _op("extract")  # register, index; an integer comes extended with zeros
INSERT = _op("insert")  # register, scalar, index
UPPER = _op("upper")  # the second half of a register, moved to the first
LOOKUP = _op("lookup")  # a register of bytes, and one of indices; an index with all bits set gives zero
LOOKUP_MORE = _op("lookup.more")  # the same, but that index gives the byte of a third source

# The first or the second half of the lanes, at twice the width.
ZEXT_LOW, ZEXT_HIGH = _op("zext.low"), _op("zext.high")
SEXT_LOW, SEXT_HIGH = _op("sext.low"), _op("sext.high")
FPEXT_LOW, FPEXT_HIGH = _op("fpext.low"), _op("fpext.high")
HALVES = {G.ZEXT: (ZEXT_LOW, ZEXT_HIGH), G.SEXT: (SEXT_LOW, SEXT_HIGH), G.FPEXT: (FPEXT_LOW, FPEXT_HIGH)}

# The lanes of two registers, at half the width. The second may be undefined.
NARROW, FPNARROW = _op("narrow"), _op("fpnarrow")

# A unit need not have these. Each is used where it is legal, as it saves work.
NARROW_SIGNED, NARROW_UNSIGNED = _op("narrow.signed"), _op("narrow.unsigned")  # of lanes that are known to fit
FPTOSI_NARROW = _op("fptosi.narrow")  # two registers of doubles, to i32
SIGNS = _op("signs")  # a scalar with the sign of each lane, the first in its lowest bit

# On vectors of the IR, for an intrinsic: the instruction that `detail` names, on one register of each after another.
EACH = _op("each")

# By libm's name.
ROUNDINGS = {name: _op(name) for name in ("floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint")}

# Each combines all lanes, in any order, and leaves the result in lane 0.
_COMBINING = [G.ADD, G.MUL, G.AND, G.OR, G.XOR, G.SMIN, G.SMAX, G.UMIN, G.UMAX]
_COMBINING += [G.FADD, G.FMUL, G.FMINNUM, G.FMAXNUM, G.FMINIMUM, G.FMAXIMUM]
REDUCTIONS = {op: _op(f"reduce.{op.name}") for op in _COMBINING}
