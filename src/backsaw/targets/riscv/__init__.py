"""RISC-V: RV32 and RV64, with or without M, A, F, D and C."""

import re

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F64, I32, I64
from backsaw.machine.options import Options, apply_features
from backsaw.machine.target import Bank, Target
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv import legality, patterns, registers
from backsaw.targets.riscv.abi import RiscvAbi
from backsaw.targets.riscv.assembly import RiscvAssembly
from backsaw.targets.riscv.atomics import RiscvAtomics
from backsaw.targets.riscv.frame import RiscvFrames
from backsaw.targets.riscv.requests import ROWS

__all__ = ["CPUS", "ROWS", "build"]

GENERAL = "m a f d c zifencei"
_CPUS_BY_KIND = {
    "": "generic generic-rv32 generic-rv64 rocket-rv32 rocket-rv64 generic-ooo rocket sifive-7-series andes-45-series",
    "c": "syntacore-scr1-base",
    "m c": "sifive-e20 syntacore-scr1-max syntacore-scr3-rv32",
    "m a c": "sifive-e21 sifive-e31 sifive-s21 sifive-s51 syntacore-scr3-rv64",
    "m a c b": "rp2350-hazard3",
    "m a f c": "sifive-e24 sifive-e34 sifive-e76",
    "m f d c": "syntacore-scr4-rv32",
    GENERAL: """sifive-u54 sifive-u74 sifive-s54 sifive-s76 andes-a25 andes-a45 andes-ax25 andes-ax45 andes-ax45mpv
        andes-n45 andes-nx45 syntacore-scr4-rv64 syntacore-scr5-rv32 syntacore-scr5-rv64""",
    f"{GENERAL} zba zbb": "mips-p8700 sifive-p550 sifive-x280",
    f"{GENERAL} b": "sifive-p450 sifive-p470 sifive-p670 sifive-x390 syntacore-scr7 veyron-v1 xiangshan-nanhu",
    f"{GENERAL} b zicond": "sifive-p870 spacemit-x60 tt-ascalon-d8 xiangshan-kunminghu",
}
CPUS = {name: features for features, names in _CPUS_BY_KIND.items() for name in names.split()}
IMPLIED = {"m": "zmmul", "a": "zaamo zalrsc", "d": "f", "f": "zicsr", "b": "zba zbb zbs"}
OPTIONAL = ["zba", "zbb", "zbs", "zicond", "zabha", "zacas"]  # in extensions.py
DATA_LAYOUTS = {32: "e-m:e-p:32:32-i64:64-n32-S128", 64: "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"}
FLOAT_BITS = {"": 0, "f": 32, "d": 64}


def _features(options: Options) -> frozenset[str]:
    """Unless told what the core has, take what Linux or the ABI requires. Names we do not know change nothing."""
    base = CPUS.get(options.cpu, "")
    if not base and options.system == "linux" and not re.search(r"\+[imafdc](,|$)", options.features):
        base = GENERAL
    needed = options.abi.lstrip("ilp3264")
    return apply_features(f"{base} {needed}", options.features, IMPLIED)


def abi_name(options: Options, features: frozenset[str]) -> str:
    base = "lp64" if options.triple.startswith("riscv64") else "ilp32"
    name = options.abi or base + ("d" if "d" in features and options.float_abi != "soft" else "")
    floats = name.removeprefix(base)
    if floats not in FLOAT_BITS:
        raise Unsupported(f"the ABI {name!a} is not supported here; use {base}, {base}f or {base}d")
    if floats and floats not in features:
        raise Unsupported(f"the ABI {name} needs the {floats.upper()} extension")
    return name


def build(options: Options) -> Target:
    word = I64 if options.triple.startswith("riscv64") else I32
    features = _features(options)
    float_bits = FLOAT_BITS[abi_name(options, features).lstrip("ilp3264")]
    floats = [precision for precision, name in [(R.SINGLE, "f"), (R.DOUBLE, "d")] if name in features]
    integers = registers.ARGUMENTS + registers.TEMPORARIES + registers.SAVED
    load, store = (R.LD, R.SD) if word is I64 else (R.LW, R.SW)
    banks = [Bank([word, I32], integers, R.MV, load, store)]
    if floats:
        order = registers.FLOAT_ARGUMENTS[::-1] + registers.FLOAT_TEMPORARIES + registers.FLOAT_SAVED
        widest = floats[-1]
        banks.append(Bank([F32, F64][: len(floats)], order, widest.move, widest.load, widest.store))
    saved_floats = registers.FLOAT_SAVED if float_bits else []
    # Where the ABI preserves only part of a float register, a call may as well clobber it.
    kept_floats = saved_floats if floats and float_bits == floats[-1].type.bits else []
    lost_floats = [register for register in registers.F if register not in kept_floats]
    target = Target(
        options,
        features,
        data_layout=DATA_LAYOUTS[word.bits],
        word=word,
        big_endian=False,
        banks=banks,
        stack_pointer=registers.SP,
        stack_align=16,
        callee_saved=[registers.RA, *registers.SAVED, *saved_floats],
        call_clobbers=[registers.RA, *registers.ARGUMENTS, *registers.TEMPORARIES, *lost_floats],
        rules=legality.declare(word, features, [precision.type for precision in floats]),
        patterns=patterns.declare(word, floats, options.pic),
        abi=RiscvAbi(word, float_bits),
        frames=RiscvFrames(word, floats[-1] if floats else None),
        atomics=RiscvAtomics(word, features),
        assembly=RiscvAssembly(features, abi_name(options, features)),
    )
    target.constant_registers = [registers.ZERO, registers.TP]
    target.zero_register = registers.ZERO
    target.prefers_sign_extension = word is I64
    if not features.isdisjoint(OPTIONAL):
        from backsaw.targets.riscv.extensions import extend

        extend(target)
    return target
