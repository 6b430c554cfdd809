"""32-bit ARM, little-endian: A32, Thumb-2 and Thumb-1, with or without VFP."""

from backsaw.ir.types import F32, I32
from backsaw.late.reschedule import Rescheduling
from backsaw.late.tables import write_tables
from backsaw.machine.options import Options
from backsaw.machine.target import Bank, Target
from backsaw.mir.code import RegisterSet
from backsaw.mir.function import Function
from backsaw.optimize.rows import base_rows
from backsaw.requests.triple import is_bare_metal
from backsaw.stdlib import partial
from backsaw.targets.arm import copies, cores, fixed_point, legality, patterns
from backsaw.targets.arm.abi import ENTRY, NONSECURE, ArmAbi
from backsaw.targets.arm.assembly import ArmAssembly
from backsaw.targets.arm.atomics import ArmAtomics
from backsaw.targets.arm.features import CPUS, core_of, features_of
from backsaw.targets.arm.frame import ArmFrames
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import Isa
from backsaw.targets.arm.registers import ARGUMENTS, FLOAT_SAVED, IP, LR, SAVED, SP, D, Q, R, S
from backsaw.targets.arm.requests import ROWS
from backsaw.targets.arm.sjlj import Sjlj
from backsaw.targets.arm.vfp import Vfp
from backsaw.tune.indexing import step_in_accesses

__all__ = ["CPUS", "ROWS", "build"]

DATA_LAYOUT = "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"


def build(options: Options) -> Target:
    features = features_of(options)
    core = core_of(options, features)
    isa: Isa
    if core.is_baseline:
        from backsaw.targets.arm import baseline, thumb1_patterns

        isa = baseline.Baseline(core)
        selection = thumb1_patterns.declare(isa, options.pic)
        isa.add_patterns(selection, options.pic)
    elif core.is_thumb1:
        from backsaw.targets.arm import thumb1, thumb1_patterns

        isa = thumb1.Thumb1(core)
        selection = thumb1_patterns.declare(isa, options.pic)
    else:
        isa = Wide(core)
        selection = patterns.declare(isa, options.pic)
    vfp = Vfp(isa) if core.vfp else None
    if vfp is not None:
        vfp.add_patterns(selection)
    has_sync_routines = "atomics-32" in features or not is_bare_metal(options.triple)
    atomics = (baseline.BaselineAtomics if core.is_baseline else ArmAtomics)(isa, has_sync_routines)
    frames = ArmFrames(isa, vfp, features)
    rules = legality.declare(isa)
    atomics.add_rules(rules)
    if isinstance(isa, Wide):
        fixed_point.add_rules(rules, isa)
        fixed_point.add_patterns(selection, isa)
    saved = [LR, *SAVED, *(FLOAT_SAVED if vfp else [])]
    if "reserve-r9" in features:
        saved.remove(R[9])
    clobbered = [*ARGUMENTS, IP, LR, *(D[:8] if vfp else []), *(Q[8:] if core.has_vectors else [])]
    everything = RegisterSet(saved + clobbered)
    target = Target(
        options,
        features,
        data_layout=DATA_LAYOUT,
        word=I32,
        big_endian=False,
        banks=_banks(isa, vfp, everything),
        stack_pointer=SP,
        stack_align=8,
        callee_saved=saved,
        call_clobbers=clobbered,
        rules=rules,
        patterns=selection,
        abi=ArmAbi(isa, "long-calls" in features),
        frames=frames,
        atomics=atomics,
        assembly=ArmAssembly(isa),
    )
    target.short_registers = 0xFF if core.thumb and not core.is_thumb1 else 0
    sjlj = Sjlj(frames, everything)
    target.intrinsics |= sjlj.intrinsics()
    _add_passes(target, isa, frames, sjlj)
    if core.has_vectors:
        from backsaw.targets.arm.neon.bank import add_vectors

        add_vectors(target, isa)
    if core.execute_only:
        from backsaw.targets.arm.execute_only import forbid_literals

        forbid_literals(target, isa, vfp)
    target.convention_attributes = [ENTRY, NONSECURE]
    target.lowered_intrinsics = f"{__name__}.intrinsics"
    target.meanings = f"{__name__}.meanings"
    return target


def _banks(isa: Isa, vfp: Vfp | None, usable: RegisterSet) -> list[Bank]:
    """Thumb prefers the low registers, which have short encodings."""
    if isa.core.is_thumb1:
        return [Bank([I32], R[:8], isa.mov, isa.stack_forms[isa.ldr][0], isa.stack_forms[isa.str_][0])]
    order = [*R[:8], IP, LR, *R[8:12]] if isa.core.thumb else [*ARGUMENTS, IP, LR, *SAVED]
    banks = [Bank([I32], [register for register in order if usable.overlaps(register)], isa.mov, isa.ldr, isa.str_)]
    if vfp is None:
        return banks
    for type, precision in vfp.precisions.items():
        banks.append(Bank([type], S if type is F32 else D, precision.move, precision.load, precision.store))
    return banks


def _fold_into_pushes(isa: Isa, function: Function) -> None:
    frame = function.frame
    is_padding = frame.size - frame.save_size - frame.reserved_top == 4  # one more word takes no longer than a step
    if (function.minimizes_size or is_padding) and function.level and ENTRY not in function.source.attributes:
        from backsaw.targets.arm.pushes import fold_into_pushes

        fold_into_pushes(isa, function)


def _add_passes(target: Target, isa: Isa, frames: ArmFrames, sjlj: Sjlj) -> None:
    add = target.add_pass
    if not isa.core.is_thumb1:
        add("anchor", base_rows, "rows", keeps_uses=True)
    isa.islands.binding |= {form.jump: 1 for form in isa.table_forms}
    add("frame", frames.finish_far_accesses, "far-accesses")
    add("frame", partial(_fold_into_pushes, isa), "fold-pushes")
    if target.options.exception_model == "sjlj":
        target.abi.landing_clobbers = sjlj.setjmp.clobbers  # longjmp restores nothing
        add("protect", sjlj.register_context, "sjlj-context")
        add("layout", sjlj.add_dispatch, "sjlj-dispatch")
    add("expand", isa.flags.reuse, "reuse-flags")
    if isinstance(isa, Wide):
        add("sink", step_in_accesses, "index")
        add("expand", copies.pairing(isa).apply, "pair")
        add("expand", isa.predication.convert, "predicate")
        target.cores, target.pairs_accesses = cores.describe(), True
        labelled = [isa.add_pc] if isa.thumb else [isa.add_pc, isa.load_relative]
        add("expand", Rescheduling(isa.flags, isa.shortening if isa.thumb else None, labelled).apply, "reschedule")
        if isa.thumb:
            add("shorten", isa.thumb2.it_blocks.apply, "it-blocks")
    if isa.core.thumb:
        target.longest_jump_table = 8192  # a halfword must reach past the table, and a jump for each entry
    add("shorten", write_tables, "tables")
    add("relax", isa.islands.place, "islands")
