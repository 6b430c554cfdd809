"""For plug-ins."""

from backsaw.machine.hooks import Abi, Assembly, Atomics, Frames, InlineAssembly, ObjectFormat

__all__ = ["Abi", "Assembly", "Atomics", "Frames", "InlineAssembly", "ObjectFormat"]
