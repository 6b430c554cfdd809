"""The intrinsics behind arm_acle.h, arm_cmse.h and CMSIS, by family. This is imported when a module first uses one."""

from backsaw.targets.arm.intrinsics import dsp, exclusives, special_registers, system
from backsaw.translate.use import Handler

_SCALAR = dsp.HANDLERS | exclusives.HANDLERS | special_registers.HANDLERS | system.HANDLERS


class _Table:
    """NEON's are loaded apart."""

    def get(self, name: str) -> Handler | None:
        if not name.startswith("arm.neon."):
            return _SCALAR.get(name)
        from backsaw.targets.arm.neon import intrinsics

        return intrinsics.INTRINSICS.get(name)


INTRINSICS = _Table()
