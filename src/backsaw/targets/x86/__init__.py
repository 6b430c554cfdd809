"""x86-64, for the System V ABI."""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F128, I32, I64
from backsaw.late.layout import align_loops
from backsaw.machine.options import Options
from backsaw.machine.target import Bank, Target
from backsaw.regalloc.prescribed import prescribe_registers
from backsaw.stdlib import partial
from backsaw.targets.x86 import floats, legality, patterns, polish, sjlj
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.abi import X86Abi
from backsaw.targets.x86.assembly import X86Assembly
from backsaw.targets.x86.atomics import X86Atomics
from backsaw.targets.x86.features import CPUS, OPTIONAL, features_of
from backsaw.targets.x86.fields import DECLARED
from backsaw.targets.x86.frame import X86Frames
from backsaw.targets.x86.protection import track_branches
from backsaw.targets.x86.registers import RSP, SAVED, TEMPORARIES, XMM
from backsaw.targets.x86.requests import ROWS
from backsaw.vectors import add_unit, add_unit_pass

__all__ = ["CPUS", "ROWS", "build"]

_USUAL = list(DECLARED)  # the others are declared when first needed
DATA_LAYOUT = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"


def build(options: Options) -> Target:
    if options.abi not in ("", "sysv"):
        raise Unsupported(f"the ABI {options.abi!a} is not supported here; use sysv")
    if options.code_model not in ("", "small"):
        raise Unsupported(f"the code model {options.code_model!a} is not supported on x86-64; use small")
    if options.witness:
        raise Unsupported("there is no witness for x86-64, since the prover does not read its code")
    features = features_of(options)
    target = Target(
        options,
        features,
        data_layout=DATA_LAYOUT,
        word=I64,
        big_endian=False,
        banks=[
            Bank([I64, I32], TEMPORARIES + SAVED, X.Q.move, X.RELOAD, X.SPILL),
            Bank([F32, F64], XMM, floats.MOVE, floats.RELOAD, floats.SPILL),
            Bank([F128], XMM, floats.MOVE, floats.WHOLE_RELOAD, floats.WHOLE_SPILL),
        ],
        stack_pointer=RSP,
        stack_align=16,
        callee_saved=SAVED,
        call_clobbers=TEMPORARIES + XMM,
        rules=legality.declare(features),
        patterns=patterns.declare(options.relocation_model == "static"),
        abi=X86Abi(features),
        frames=X86Frames(),
        atomics=X86Atomics(features),
        assembly=X86Assembly(_USUAL),
    )
    target.copy_type = F128
    target.short_registers = 0xFF
    target.lowered_intrinsics = "backsaw.targets.x86.intrinsics"
    target.intrinsics.update(sjlj.INTRINSICS)
    target.meanings = f"{__name__}.meanings"
    target.stack_guard = ("fs", 40)
    if not features.isdisjoint(OPTIONAL):
        from backsaw.targets.x86.extensions import extend

        extend(target)
    if "avx2" in features:
        from backsaw.targets.x86.wide import add_wide_registers

        add_wide_registers(target)
    add_unit(target, f"{__name__}.sse.unit")
    add_unit_pass(target, "sink", "fold-vector-loads")
    target.add_pass("select", polish.zero_extensions().drop, "drop-extensions", keeps_uses=True)
    target.add_pass("sink", prescribe_registers, "prescribe")
    target.add_pass("copies", polish.sums_in_place().apply, "sums")
    target.add_pass("copies", polish.folding().apply, "fold-loads")
    target.add_pass("layout", partial(align_loops, 16), "align-loops")
    target.add_pass("expand", polish.flags().reuse, "reuse-flags")
    target.add_pass("expand", track_branches, "track-branches")
    if "avx2" in features:
        add_unit_pass(target, "copies", "clear-upper")
        add_unit_pass(target, "expand", "vex")
    return target
