"""MIPS's rows of the table of requests."""

from backsaw.ir.requests import ATTRIBUTE, CONVENTION
from backsaw.requests.core import FEATURE, OWN_CONVENTION
from backsaw.requests.table import HARMLESS, HONOURED, REFUSED, WARNED, Row

ROWS = [
    Row(CONVENTION, WARNED, "tailcc=external", note=OWN_CONVENTION),
    Row(ATTRIBUTE, HONOURED, "long-call short-call", "__attribute__((long_call))"),
    Row(
        ATTRIBUTE,
        HONOURED,
        """interrupt=eic interrupt=sw0 interrupt=sw1 interrupt=hw0 interrupt=hw1 interrupt=hw2 interrupt=hw3
        interrupt=hw4 interrupt=hw5""",
        "__attribute__((interrupt))",
    ),
    Row(ATTRIBUTE, REFUSED, "interrupt", "__attribute__((interrupt))", "the kinds are eic, sw0, sw1 and hw0 to hw5"),
    Row(ATTRIBUTE, HARMLESS, "nomicromips nomips16"),
    Row(ATTRIBUTE, REFUSED, "mips16", "__attribute__((mips16))"),
    Row(ATTRIBUTE, REFUSED, "micromips", "__attribute__((micromips))"),
    Row(FEATURE, HONOURED, "+mips32* +mips64* +soft-float +fp64 +fpxx +nooddspreg +nan2008 +abs2008 +nomadd4"),
    Row(FEATURE, HONOURED, "+strict-align +noabicalls"),
    Row(FEATURE, HONOURED, "+long-calls", "-mlong-calls"),
    Row(FEATURE, HONOURED, "+xgot", "-mxgot"),
    Row(
        FEATURE,
        HARMLESS,
        "+cnmips +cnmipsp +crc +dsp +dspr2 +dspr3 +eva +ginv +mips3d +msa +mt +vfpu +virt",
        note="extensions that only inline assembly uses",
    ),
    Row(
        FEATURE,
        HARMLESS,
        "+gp64 +i6400 +i6500 +mips1 +mips2 +mips3 +mips3_* +mips4* +mips5* +octeon +octeon+ +p5600 +ptr64 +sym32",
        note="the CPU and the triple say as much",
    ),
    Row(FEATURE, HARMLESS, "+use-compact-branches +use-tcc-in-div", note="tuning"),
    Row(FEATURE, WARNED, "+fix4300", "-mfix4300"),
    Row(FEATURE, REFUSED, "+mips16", "-mips16"),
    Row(FEATURE, REFUSED, "+micromips", "-mmicromips"),
    Row(FEATURE, REFUSED, "+single-float", "-msingle-float"),
    Row(FEATURE, REFUSED, "+use-indirect-jump-hazard", "-mindirect-jump=hazard"),
]
