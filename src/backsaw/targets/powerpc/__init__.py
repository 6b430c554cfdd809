"""PowerPC: 32-bit big-endian with the System V ABI, and 64-bit ELFv2 in both byte orders."""

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, F128, I32, I64, Type
from backsaw.late.predication import ConditionalReturns
from backsaw.machine.options import Options, apply_features
from backsaw.machine.target import Bank, Target
from backsaw.optimize.counted import CountRegister
from backsaw.optimize.rows import base_rows
from backsaw.regexes import regex
from backsaw.stdlib import partial
from backsaw.targets.powerpc import conditions, cores, extensions, legality, patterns, pseudos, registers, sjlj
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.abi import ElfV2, SystemV
from backsaw.targets.powerpc.assembly import PowerPcAssembly
from backsaw.targets.powerpc.atomics import PowerPcAtomics
from backsaw.targets.powerpc.frame import PowerPcFrames
from backsaw.targets.powerpc.requests import ROWS
from backsaw.tune.biasing import bias_pointers
from backsaw.tune.indexing import step_in_accesses
from backsaw.tune.regrouping import regroup
from backsaw.vectors import add_unit, add_unit_pass

__all__ = ["CPUS", "ROWS", "build"]

POWER4 = "altivec fsqrt mfocrf"
POWER6 = f"{POWER4} fprnd fcpsgn"
POWER7 = f"{POWER6} vsx isel popcntd fpcvt ldbrx allow-unaligned-fp-access"
POWER8 = f"{POWER7} direct-move partword-atomics power8-vector crypto"
POWER9 = f"{POWER8} isa-v30-instructions power9-vector"
CPUS = dict.fromkeys(["generic", "ppc", "ppc32", "601", "602", "603", "603e", "603ev", "604", "604e", "750", "g3"], "")
CPUS |= dict.fromkeys(["7400", "7450", "g4", "g4+"], "altivec") | dict.fromkeys(["ppc64", "970", "g5", "pwr4"], POWER4)
CPUS |= {"440": "isel msync", "450": "isel msync", "e500mc": "isel", "e5500": "isel mfocrf", "pwr5": POWER4}
CPUS |= {"pwr6": POWER6, "pwr7": POWER7, "pwr8": POWER8, "ppc64le": POWER8}
CPUS |= dict.fromkeys(["pwr9", "pwr10", "pwr11", "future"], POWER9) | {"pwr5x": POWER4, "pwr6x": POWER6}
CPUS |= {"620": "", "pwr3": "mfocrf", "a2": "isel mfocrf fsqrt", "e500": "isel msync soft-float"}
IMPLIED = {"direct-move": "vsx", "vsx": "altivec", "hard-float": "fpu"}
IMPLIED |= {"power9-vector": "power8-vector", "power8-vector": "vsx", "crypto": "altivec"}
IMPLIED |= dict.fromkeys(["altivec", "fsqrt", "fprnd", "fcpsgn", "fpcvt"], "hard-float")
DATA_LAYOUTS = {I32: "m:e-p:32:32-Fn32-i64:64-n32", I64: "m:e-Fn32-i64:64-i128:128-n32:64-S128"}


def _check_abi(options: Options, word: Type, big_endian: bool) -> None:
    usual = "elfv1" if big_endian and not regex("musl|bsd").search(options.triple) else "elfv2"
    if word is I64 and (options.abi or usual) != "elfv2":
        raise Unsupported(f"the ABI {options.abi or usual!a} is not supported; use -target-abi=elfv2")


def build(options: Options) -> Target:
    architecture = options.triple.partition("-")[0]
    word, big_endian = I64 if "64" in architecture else I32, not architecture.endswith("le")
    base = CPUS.get(options.cpu, "") or ("" if word is I32 else POWER4 if big_endian else POWER8)
    features = apply_features(f"{base} hard-float", options.features, IMPLIED)
    if options.float_abi == "soft" or "soft-float" in features:
        features = apply_features(" ".join(features), "-hard-float", IMPLIED)
    _check_abi(options, word, big_endian)
    has_vectors = "altivec" in features
    load, store = (P.LD, P.STD) if word is I64 else (P.LWZ, P.STW)
    banks = [Bank([word, I32], registers.VOLATILE + registers.SAVED, P.MR, load.offset, store.offset)]
    if "hard-float" in features:
        floats = registers.FLOAT_VOLATILE + registers.FLOAT_SAVED
        banks.append(Bank([F32, F64], floats, P.FMR, P.LFD.offset, P.STFD.offset))
    if has_vectors:
        banks.append(_vector_bank(word, big_endian, features))
    saved_floats = registers.FLOAT_SAVED if "hard-float" in features else []
    saved_vectors = registers.VECTOR_SAVED if has_vectors else []
    volatile = [*registers.VOLATILE, *registers.FLOAT_VOLATILE, *registers.VECTOR_VOLATILE]
    target = Target(
        options,
        features,
        data_layout=f"{'E' if big_endian else 'e'}-{DATA_LAYOUTS[word]}",
        word=word,
        big_endian=big_endian,
        banks=banks,
        stack_pointer=registers.SP,
        stack_align=16,
        callee_saved=[registers.LR, *saved_floats, *registers.SAVED, registers.KEPT_FIELDS, *saved_vectors],
        call_clobbers=[registers.LR, registers.CTR, *volatile],
        rules=legality.declare(word, features, has_fp128=word is I64 and "vsx" in features),
        patterns=patterns.declare(word, features, options.pic),
        abi=(ElfV2 if word is I64 else SystemV)(big_endian, has_vectors, "hard-float" in features, "vsx" in features),
        frames=PowerPcFrames(word),
        atomics=PowerPcAtomics(word, features),
        assembly=PowerPcAssembly(word, big_endian, options.pic, features),
    )
    if options.system == "linux":
        target.stack_guard = (registers.R[13], -0x7010) if target.word is I64 else (registers.R[2], -0x7008)
    target.intrinsics.update(sjlj.INTRINSICS)
    if has_vectors:
        _add_vectors(target)
    _add_passes(target)
    target.meanings = f"{__name__}.meanings"
    return target


def _vector_bank(word: Type, big_endian: bool, features: frozenset[str]) -> Bank:
    """Big-endian systems build their unwinder without AltiVec, so a handler would not get v20 to v31 back."""
    order = registers.VECTOR_VOLATILE + ([] if big_endian else registers.VECTOR_SAVED)
    if P.has_vector_offsets(word, features):
        return Bank([F128], order, P.VMR, P.LXV, P.STXV)
    return Bank([F128], order, P.VMR, pseudos.LOAD_VECTOR, pseudos.STORE_VECTOR)


def _add_vectors(target: Target) -> None:
    from backsaw.targets.powerpc.vsx.transfers import add_transfers

    add_transfers(target)
    add_unit(target, f"{__name__}.vsx.unit")
    if not target.big_endian:
        add_unit_pass(target, "prune", "drop-swaps")
    target.lowered_intrinsics = f"{__name__}.vsx.intrinsics"


def _add_passes(target: Target) -> None:
    target.cores = cores.describe()
    target.add_pass("translate", sjlj.mend_chain, "mend-chain")
    counter = CountRegister(registers.CTR, P.MTCTR, P.BDNZ, P.ADDI)
    target.add_pass("exits", counter.count_loops, "count-loops", keeps_uses=True)
    target.add_pass("anchor", base_rows, "rows", keeps_uses=True)
    target.add_pass("sink", partial(regroup, {P.ADD, P.AND, P.OR, P.XOR}), "regroup", keeps_uses=True)
    target.add_pass("sink", counter.yield_to_calls, "yield-counter")
    if target.word is I64:
        target.add_pass("select", extensions.declare().drop, "drop-extensions", keeps_uses=True)
    target.add_pass("sink", bias_pointers, "bias")
    target.add_pass("sink", step_in_accesses, "index")
    target.add_pass("expand", conditions.flags(target.word).reuse, "reuse-flags")
    target.add_pass("expand", ConditionalReturns(P.BLR, P.RETURN_IF).convert, "conditional-returns")
