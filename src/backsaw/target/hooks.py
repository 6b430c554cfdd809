"""For plug-ins. `Atomics` is the older name of `Exclusives`."""

from backsaw.machine.hooks import Abi, Assembly, Exclusives, Frames, InlineAssembly, ObjectFormat

Atomics = Exclusives

__all__ = ["Abi", "Assembly", "Atomics", "Exclusives", "Frames", "InlineAssembly", "ObjectFormat"]
