"""What running in this process takes on AArch64: the CPU's features, and the psABI's relocations."""

import ctypes

from backsaw.emit.image import CALLEE, ENTRY, PAGE, PLACE, SYMBOL, ZERO, Linking, Patch


def _page(aim: int) -> Patch:
    return Patch(4, aim, PAGE, 33, [(12, 2, 29), (14, 19, 5)])


def _within_page(aim: int, scale: int) -> Patch:
    return Patch(4, aim, ZERO, 0, [(scale, 12 - scale, 10)])


def _words_away(aim: int, width: int, position: int) -> Patch:
    return Patch(4, aim, PLACE, width + 2, [(2, width, position)])


RETURN = bytes.fromhex("c0035fd6")
LINKING = Linking(
    {
        257: Patch(8, SYMBOL, ZERO),  # ABS64
        260: Patch(8, SYMBOL, PLACE),  # PREL64
        261: Patch(4, SYMBOL, PLACE, 32),  # PREL32
        273: _words_away(SYMBOL, 19, 5),  # LD_PREL_LO19
        274: Patch(4, SYMBOL, PLACE, 21, [(0, 2, 29), (2, 19, 5)]),  # ADR_PREL_LO21
        275: _page(SYMBOL),  # ADR_PREL_PG_HI21
        277: _within_page(SYMBOL, 0),  # ADD_ABS_LO12_NC
        278: _within_page(SYMBOL, 0),  # LDST8_ABS_LO12_NC
        279: _words_away(CALLEE, 14, 5),  # TSTBR14
        280: _words_away(CALLEE, 19, 5),  # CONDBR19
        282: _words_away(CALLEE, 26, 0),  # JUMP26
        283: _words_away(CALLEE, 26, 0),  # CALL26
        284: _within_page(SYMBOL, 1),  # LDST16_ABS_LO12_NC
        285: _within_page(SYMBOL, 2),  # LDST32_ABS_LO12_NC
        286: _within_page(SYMBOL, 3),  # LDST64_ABS_LO12_NC
        299: _within_page(SYMBOL, 4),  # LDST128_ABS_LO12_NC
        311: _page(ENTRY),  # ADR_GOT_PAGE
        312: _within_page(ENTRY, 3),  # LD64_GOT_LO12_NC
        314: Patch(4, CALLEE, PLACE, 32),  # PLT32
    },
    bytes.fromhex("10000090 100240f9 00021fd6"),  # adrp x16, entry; ldr x16, [x16, :lo12:entry]; br x16
    [(0, 311, 0), (4, 312, 0)],
)

_AT_HWCAP = 16
_HAS_ATOMICS = 1 << 8


def features() -> list[str]:
    """The routines for outlined atomics are in no shared library, and the CPU is known anyway."""
    has_lse = ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HAS_ATOMICS
    return ["-outline-atomics", "+lse"] if has_lse else ["-outline-atomics"]
