"""The code that a target supplies. This package is never compiled, so that any Python class can extend these."""

from backsaw.target.hooks.abi import Abi
from backsaw.target.hooks.atomics import Atomics
from backsaw.target.hooks.frames import Frames
from backsaw.target.hooks.inline_assembly import InlineAssembly
from backsaw.target.hooks.output import Assembly, ObjectFormat

__all__ = ["Abi", "Assembly", "Atomics", "Frames", "InlineAssembly", "ObjectFormat"]
