"""What a compilation has to say besides its output and its errors."""

from __future__ import annotations

from typing import final

Remark = tuple[int, str, str]  # a position or -1, the message, and its name in clang's -W flags
FrameSize = tuple[str, int, bool]  # where and which function, its bytes, and whether it takes more as it runs
Findings = tuple[list[Remark], list[FrameSize]]


@final
class Report:
    """Each warning stands once, at the first place that calls for it, in whatever order the functions compile."""

    def __init__(self) -> None:
        self._warnings: dict[str, Remark] = {}
        self.frames: list[FrameSize] = []

    @property
    def warnings(self) -> list[Remark]:
        return sorted(self._warnings.values())

    def warn(self, position: int, message: str, name: str = "") -> None:
        known = self._warnings.get(message)
        if known is None or position < known[0]:
            self._warnings[message] = (position, message, name)

    def take(self) -> Findings:
        """Empties the report into plain data, which a worker can send."""
        findings = (self.warnings, self.frames)
        self._warnings, self.frames = {}, []
        return findings

    def add(self, findings: Findings) -> None:
        for position, message, name in findings[0]:
            self.warn(position, message, name)
        self.frames += findings[1]
