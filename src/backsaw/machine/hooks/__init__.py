"""The code that a target supplies. This package is never compiled, so that any Python class can extend these."""

from backsaw.machine.hooks.abi import Abi
from backsaw.machine.hooks.atomics import Atomics, Exclusives
from backsaw.machine.hooks.frames import Frames
from backsaw.machine.hooks.inline_assembly import InlineAssembly
from backsaw.machine.hooks.output import Assembly, ObjectFormat

__all__ = ["Abi", "Assembly", "Atomics", "Exclusives", "Frames", "InlineAssembly", "ObjectFormat"]
