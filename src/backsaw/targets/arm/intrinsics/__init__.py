"""The intrinsics behind arm_acle.h, arm_cmse.h and CMSIS, by family. This is imported when a module first uses one."""

from backsaw.targets.arm.intrinsics import dsp, exclusives, special_registers, system
from backsaw.translate.use import Handler

INTRINSICS: dict[str, Handler] = dsp.HANDLERS | exclusives.HANDLERS | special_registers.HANDLERS | system.HANDLERS
