"""The intrinsics of arm_acle.h that are one instruction: hints, barriers and checksums."""

from backsaw.mir.ops import EFFECTS, LOADS, STORES, Field, Op
from backsaw.targets.aarch64.instructions import W, X, declare, plain

_ORDERS = LOADS | STORES | EFFECTS
_option = Field("option", [(0, 4, 8)], low=0, high=15)

SYSTEM = {
    f"aarch64.{name}": declare(f"{name} #{{option}}", [], [_option], 0xD503301F | code << 5, _ORDERS)
    for code, name in enumerate(["dsb", "dmb", "isb"], 4)
}
SYSTEM["aarch64.hint"] = declare("hint #{code}", [], [Field("code", [(0, 7, 5)], low=0, high=127)], 0xD503201F, EFFECTS)
CHECKSUMS: dict[str, Op] = {
    f"aarch64.{stem}{letter}": plain(
        stem + letter, W.rd, [W.rn, width.rm], width.wide | 0x1AC04000 | polynomial << 12 | size << 10
    )
    for polynomial, stem in enumerate(["crc32", "crc32c"])
    for size, (letter, width) in enumerate(zip("bhwx", [W, W, W, X], strict=True))
}
