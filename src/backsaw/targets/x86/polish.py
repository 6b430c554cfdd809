"""What the core's late passes need to know of the instructions."""

from __future__ import annotations

from backsaw.late.flags import Flags
from backsaw.late.shorten import Shortening
from backsaw.mir import generic as G
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.conditions import BOOLEANS
from backsaw.targets.x86.instructions import L, Q
from backsaw.tune.extensions import ZERO, Extensions


def zero_extensions() -> Extensions:
    """An instruction that writes 32 bits clears the rest. A bit scan or a `cmpxchg` may write nothing."""
    known = Extensions(G.COPY, G.COPY, lambda test: False)
    known.extenders[L.move] = ZERO
    for op in [*F.DECLARED, *BOOLEANS, L.abs, L.udiv, L.sdiv]:
        if op.defs and op.defs[0].reads == 32 and not op.syntax.startswith(("bsf", "bsr", "lock cmpxchg")):
            known.always[op] = ZERO
    return known


def sums_in_place() -> Shortening:
    """It runs while the flags are still dead."""
    forms = Shortening()
    for i in (L, Q):
        forms.add(i.sum, i.arithmetic["add"].register)
        forms.add(i.sum_immediate, i.inc, i.dec, i.arithmetic["add"].immediate)
        forms.add(i.scaled, i.shift_immediate["shl"])
    return forms


def flags() -> Flags:
    known = Flags()
    readers = [X.JUMPS, X.SET, L.cmov, Q.cmov]
    known.readers = {op for ops in readers for op in ops}
    known.readers |= {op for i in (L, Q) for name in ("adc", "sbb") for op in vars(i.arithmetic[name]).values()}
    known.keepers |= {op for op in F.DECLARED if op.name.startswith(("mov", "lea", "set", "cmov", "j"))}
    known.keepers -= {X.TAIL, X.TAIL_REGISTER}
    for forms in X.ACCESSES.values():
        known.compares |= {forms.cmp, forms.cmp_immediate, forms.test, forms.test_zero, forms.test_immediate}
    for i in (L, Q):
        forms, add = X.ACCESSES[i.width.size], i.arithmetic["add"]
        setters = [op for name in ("add", "sub", "and", "or", "xor") for op in vars(i.arithmetic[name]).values()]
        setters += [i.inc, i.dec, i.neg]
        known.zero_tests.add(forms.test_zero)
        known.recording |= {op: op for op in setters}
        known.undone |= {forms.cmp: [add.register], forms.cmp_immediate: [add.immediate]}
        if i is L:
            known.narrow = {*setters, forms.test_zero, forms.cmp, forms.cmp_immediate}
    for ops in readers:
        known.after_recording |= {ops[n]: ops[n] for n in (F.EQUAL, F.EQUAL ^ 1, F.SIGN, F.SIGN ^ 1)}
        known.after_undoing |= {ops[n]: ops[n] for n in (F.OVERFLOW, F.OVERFLOW ^ 1, F.BELOW, F.BELOW ^ 1)}
    return known
