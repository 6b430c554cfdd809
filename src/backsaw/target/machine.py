"""For plug-ins."""

from backsaw.machine.target import Bank, Target

__all__ = ["Bank", "Target"]
