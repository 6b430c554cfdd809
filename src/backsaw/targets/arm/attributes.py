"""Tells the assembler and the linker which core the code is for. Inline assembly may use all that the core has."""

from backsaw.emit.output import Output, Section
from backsaw.mir.unit import Unit
from backsaw.targets.arm.features import Core

_SECTION = Section(".ARM.attributes", "", "0x70000003")
_ARCHITECTURES = {"armv4t": 2, "armv5t": 3, "armv5te": 4, "armv6": 6, "armv6kz": 7, "armv6t2": 8, "armv6k": 9}
_ARCHITECTURES |= {"armv6-m": 12, "armv7-a": 10, "armv7-r": 10, "armv7-m": 10, "armv7e-m": 13, "armv8-r": 15}
_ARCHITECTURES |= {"armv8-m.base": 16, "armv8-m.main": 17, "armv8.1-m.main": 21}
_V8_A, _V9_A = 14, 22
_CPU_TAG, _PROFILE_TAG, _A32_TAG, _THUMB_TAG, _FPU_TAG, _NEON_TAG, _WCHAR_TAG = 6, 7, 8, 9, 10, 12, 18
_DENORMAL_TAG, _NUMBER_MODEL_TAG, _NEEDS_ALIGN_TAG, _KEEPS_ALIGN_TAG, _ENUM_TAG = 20, 23, 24, 25, 26
_PRECISION_TAG, _VFP_ARGUMENTS_TAG, _UNALIGNED_TAG, _DIVIDE_TAG, _DSP_TAG, _MVE_TAG = 27, 28, 34, 44, 46, 48
# For the architectures that start so, the assembler's name for each optional feature.
_EXTENSIONS = {
    "armv6k": {"trustzone": "sec"},
    "armv7-a": {"mp": "mp", "trustzone": "sec", "virtualization": "virt"},
    "armv7-r": {"mp": "mp"},
    "armv8-m.main": {"dsp": "dsp"},
    "armv8.1-m.main": {"dsp": "dsp", "mve": "mve", "mve.fp": "mve.fp", "pacbti": "pacbti"},
    "armv8-a": {"crc": "crc", "sb": "sb"},
    "armv8-r": {"crc": "crc"},
}
_FROM_V8_2 = {"dotprod": "dotprod", "fullfp16": "fp16", "sb": "sb"}
# LLVM's assembler knows few of those names, so it is told of a CPU that has them.
_LIKE_CPUS = {"armv8-r": "cortex-r52", "armv8-m.main": "cortex-m33", "armv8.1-m.main": "cortex-m85"}


def _fpu(core: Core, features: frozenset[str]) -> str:
    if core.vfp < 3:
        return "vfpv2" if core.vfp else "softvfp"
    if "fp-armv8d16sp" in features:
        if core.has_neon:
            return "crypto-neon-fp-armv8" if "aes" in features else "neon-fp-armv8"
        return "fp-armv8" if "d32" in features else "fpv5-d16" if core.has_doubles else "fpv5-sp-d16"
    halves = "-fp16" if core.vfp == 3 and "fp16" in features else ""
    if core.has_neon:
        return "neon-vfpv4" if core.vfp == 4 else f"neon{halves}"
    if core.has_doubles:
        return f"vfpv{core.vfp}{'' if 'd32' in features else '-d16'}{halves}"
    return "fpv4-sp-d16" if core.vfp == 4 else f"vfpv3xd{halves}"


def select_core(out: Output, core: Core, features: frozenset[str]) -> None:
    architecture = core.architecture
    fpu = f".fpu\t{_fpu(core, features)}"
    lines = [f".arch\t{architecture.replace('v6-m', 'v6s-m')}", fpu]
    if core.divides and architecture in ("armv7-a", "armv7-r"):
        lines.append(".arch_extension\tidiv")
    known = _EXTENSIONS.get(architecture, _FROM_V8_2 if architecture >= "armv8.2" and core.has_neon else {})
    extensions = [name for feature, name in known.items() if feature in features and (core.vfp or "mve" not in name)]
    lines += [f".arch_extension\t{name}" for name in extensions]
    if architecture == "armv8-r" or (architecture >= "armv8" and extensions):
        for_llvm = f".cpu\t{_LIKE_CPUS[architecture]}" if architecture in _LIKE_CPUS else lines[0]
        lines = [".ifdef\t.gasversion.", *lines, ".else", for_llvm, fpu, ".endif"]
    for line in [*lines, ".thumb" if core.thumb else ".arm"]:
        out.text(line)


def _core_attributes(core: Core, features: frozenset[str]) -> dict[int, int]:
    """What an assembler derives from `.arch` and `.fpu`."""
    architecture = core.architecture
    profile = architecture.partition("-")[2][:1].upper()
    unit = 8 if core.vfp and "fp-armv8d16sp" in features else {0: 0, 2: 2, 3: 4, 4: 6}[core.vfp]
    return {
        _CPU_TAG: _ARCHITECTURES.get(architecture, _V9_A if architecture >= "armv9" else _V8_A),
        _PROFILE_TAG: ord(profile or "\0"),
        _A32_TAG: int(not core.is_microcontroller),
        _THUMB_TAG: 3 if core.is_v8_m else 1 + core.has_thumb2,
        _FPU_TAG: unit - (core.vfp >= 3 and "d32" in features),
        _NEON_TAG: 0 if not core.has_neon else 3 if unit == 8 else 1 + (core.vfp == 4),
        _MVE_TAG: ("mve" in features) + ("mve.fp" in features) if core.vfp else 0,
        _PRECISION_TAG: int(core.vfp > 0 and not core.has_doubles),
        _DIVIDE_TAG: 2 * (core.divides and architecture in ("armv7-a", "armv7-r")),
        _DSP_TAG: int(core.is_v8_m and core.has_dsp),
    }


def describe_file(out: Output, core: Core, unit: Unit) -> None:
    """The sizes of `wchar_t` and of enums let the linker tell when two objects disagree on them."""
    flags = unit.module.flags
    attributes = {_DENORMAL_TAG: 1, _NUMBER_MODEL_TAG: 3, _NEEDS_ALIGN_TAG: 1, _KEEPS_ALIGN_TAG: 1}
    attributes[_VFP_ARGUMENTS_TAG] = int(core.hard_float)
    if core.allows_unaligned:
        attributes[_UNALIGNED_TAG] = 1
    if flags.get("wchar_size") in (2, 4):
        attributes[_WCHAR_TAG] = int(flags["wchar_size"])
    if "min_enum_size" in flags:
        attributes[_ENUM_TAG] = 1 if flags["min_enum_size"] == 1 else 2
    select_core(out, core, unit.target.features)
    for tag, value in attributes.items():
        out.text(f".eabi_attribute\t{tag}, {value}")
    if not out.is_text:
        from backsaw.emit.attributes import write_attributes

        attributes |= _core_attributes(core, unit.target.features)
        write_attributes(out, _SECTION, "aeabi", [(tag, value) for tag, value in sorted(attributes.items()) if value])
