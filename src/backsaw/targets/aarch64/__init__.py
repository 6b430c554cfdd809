"""AArch64: little-endian A64 code for ELF and the AAPCS64, with or without floating point."""

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F128, I32, I64
from backsaw.late.pairing import Pairings
from backsaw.late.reschedule import Rescheduling
from backsaw.machine.options import Options
from backsaw.machine.target import Bank, Target
from backsaw.optimize.rows import base_rows
from backsaw.stdlib import partial
from backsaw.targets.aarch64 import cores, floats, intrinsics, legality, memory, patterns
from backsaw.targets.aarch64 import registers as R
from backsaw.targets.aarch64.abi import Aarch64Abi
from backsaw.targets.aarch64.assembly import Aarch64Assembly
from backsaw.targets.aarch64.atomics import Aarch64Atomics
from backsaw.targets.aarch64.features import CPUS, features_of
from backsaw.targets.aarch64.frame import Aarch64Frames
from backsaw.targets.aarch64.instructions import FLAGS, STACK_MOVE, W, X
from backsaw.targets.aarch64.memory import LOAD, STORE
from backsaw.targets.aarch64.protection import mark_targets
from backsaw.targets.aarch64.requests import ROWS
from backsaw.tune.clusters import Clusters
from backsaw.tune.extensions import drop_unread_clearing
from backsaw.tune.indexing import step_in_accesses
from backsaw.vectors import add_unit

__all__ = ["CPUS", "ROWS", "build"]

DATA_LAYOUT = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"


def build(options: Options) -> Target:
    if options.triple.partition("-")[0] not in ("aarch64", "arm64"):
        raise Unsupported("AArch64 is supported only little-endian, with 64-bit pointers")
    features = features_of(options)
    has_floats = "fp-armv8" in features
    banks = [Bank([I64, I32], R.ARGUMENTS + R.TEMPORARIES + R.SAVED, X.mov, LOAD[I64].plain, STORE[I64].plain)]
    if has_floats:
        doubles, whole = R.FLOAT_TEMPORARIES + R.FLOAT_SAVED, [R.Q[one.number] for one in R.FLOAT_TEMPORARIES]
        banks.append(Bank([F32, F64], doubles, floats.DOUBLE.move, LOAD[F64].plain, STORE[F64].plain))
        banks.append(Bank([F128], whole, floats.MOVE_WHOLE, LOAD[F128].plain, STORE[F128].plain))
    target = Target(
        options,
        features,
        data_layout=DATA_LAYOUT,
        word=I64,
        big_endian=False,
        banks=banks,
        stack_pointer=R.SP,
        stack_align=16,
        callee_saved=[R.FP, R.LR, *R.SAVED[:-1], *R.FLOAT_SAVED],  # in the order of their places
        call_clobbers=[R.LR, *R.ARGUMENTS, *R.TEMPORARIES, *R.FLOAT_TEMPORARIES],
        rules=legality.declare(features),
        patterns=patterns.declare(has_floats, options.code_model == "tiny"),
        abi=Aarch64Abi(has_floats),
        frames=Aarch64Frames(),
        atomics=Aarch64Atomics(features),
        assembly=Aarch64Assembly(features),
    )
    target.constant_registers = [R.ZERO]
    target.zero_register, target.stack_move = R.ZERO, STACK_MOVE
    target.keeps_zero_extension = True
    target.meanings = f"{__name__}.meanings"
    target.intrinsics |= intrinsics.SYSTEM | (intrinsics.CHECKSUMS if "crc" in features else {})
    target.transfers |= memory.SIZES
    if "neon" in features:
        add_unit(target, f"{__name__}.neon.unit")
        target.lowered_intrinsics = f"{__name__}.neon.intrinsics"
    target.add_pass("anchor", base_rows, "rows", keeps_uses=True)
    target.add_pass("select", partial(drop_unread_clearing, W.mov), "drop-extensions", keeps_uses=True)
    clusters = Clusters(memory.SIZES_OF_PAIRED, memory.JOINED, "strict-align" in features)
    target.add_pass("sink", clusters.form, "cluster", keeps_uses=True)
    target.add_pass("sink", step_in_accesses, "index")
    target.add_pass("expand", FLAGS.reuse, "reuse-flags")
    pairings = [memory.pairing(type, "strict-align" in features) for type in target.bank_of]
    target.add_pass("expand", Pairings(pairings).apply, "pair")
    target.cores, target.pairs_accesses = cores.describe(), True
    target.add_pass("expand", Rescheduling(FLAGS).apply, "reschedule")
    target.add_pass("expand", mark_targets, "track-branches")
    return target
