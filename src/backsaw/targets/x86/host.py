"""What running in this process takes on x86-64: the CPU's features, and the psABI's relocations."""

from backsaw.emit.image import CALLEE, ENTRY, PLACE, SYMBOL, ZERO, Linking, Patch

_THROUGH_TABLE = Patch(4, ENTRY, PLACE, 32)
LINKING = Linking(
    {
        1: Patch(8, SYMBOL, ZERO),  # 64
        2: Patch(4, SYMBOL, PLACE, 32),  # PC32
        4: Patch(4, CALLEE, PLACE, 32),  # PLT32
        9: _THROUGH_TABLE,  # GOTPCREL
        24: Patch(8, SYMBOL, PLACE),  # PC64
        41: _THROUGH_TABLE,  # GOTPCRELX
        42: _THROUGH_TABLE,  # REX_GOTPCRELX
    },
    bytes.fromhex("ff25 00000000 cccc"),  # jmp *entry(%rip)
    [(2, 9, -4)],
)
RETURN = b"\xc3"

# By Linux's names. FMA is left out: it implies AVX, which changes how wide vectors are passed.
_FEATURES = {"cx16": "cx16", "popcnt": "popcnt", "abm": "lzcnt", "bmi1": "bmi", "bmi2": "bmi2", "sse4_1": "sse4.1"}


def features() -> list[str]:
    with open("/proc/cpuinfo") as lines:
        flags = next((line.split() for line in lines if line.startswith("flags")), [])
    return [f"+{feature}" for flag, feature in _FEATURES.items() if flag in flags]
