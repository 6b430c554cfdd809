"""The pages of one loaded module, and what must be undone before they go."""

from __future__ import annotations

import atexit
import ctypes
import mmap
import os
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from backsaw.host import process

if TYPE_CHECKING:
    from backsaw.emit.image import Image
    from backsaw.host.debugger import Registration

_Routine = ctypes.CFUNCTYPE(None)
_with_destructors: WeakKeyDictionary[Memory, None] = WeakKeyDictionary()


class Memory:
    """Finalising it runs destructors, but only the end of `_pages` unmaps it.

    So the code is still there for any other finaliser in the same garbage.
    """

    def __init__(self, image: Image) -> None:
        self.kept: list[object] = []  # what the code refers to
        self._frames = 0
        self._registration: Registration | None = None
        self._destructors: list[int] = []
        self._has_handlers = False
        self._needs: list[Memory] = []
        self._users: set[int] = set()  # those that need this one, and whose destructors are still to run
        self._is_dropped = False
        size = image.size + image.align - mmap.PAGESIZE
        self._pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))
        self._gap = -start % image.align
        self.base = start + self._gap

    def need(self, other: Memory) -> None:
        self._needs.append(other)
        other._users.add(id(self))

    def load(self, image: Image, leaving: bytes) -> None:
        """`leaving` is the host's instruction that returns."""
        data = image.link(self.base)
        self._pages[self._gap : self._gap + len(data)] = data
        process.clear_cache(self.base, self.base + image.sealed_size)
        if process.mprotect(self.base, image.sealed_size, mmap.PROT_READ | mmap.PROT_EXEC):
            number = ctypes.get_errno()
            raise OSError(number, f"cannot make memory executable: {os.strerror(number)}")
        if image.frames >= 0:
            self._frames = self.base + image.frames
            process.register_frames(self._frames)
        if image.has_debug_information() or process.is_traced():
            from backsaw.host import debugger

            self._registration = debugger.Registration(image.describe(self.base), leaving)
        if any(name.startswith("__cxa_thread_atexit") for name in image.imports):
            process.keep_for_good(self)  # any thread may run a destructor of ours as it ends, even after Python has
        self._destructors = image.routines(".fini_array")
        self._has_handlers = "__dso_handle" in image.imports or "atexit" in image.imports
        if self._destructors or self._has_handlers:
            _with_destructors[self] = None
        for offset in image.routines(".preinit_array", ".init_array"):
            _Routine.from_address(self.base + offset)()

    def destroy(self) -> None:
        if self._has_handlers:
            self._has_handlers = False
            process.run_at_unload(self.base)
        while self._destructors:
            _Routine.from_address(self.base + self._destructors.pop())()

    # The default is there because the interpreter may have emptied `process` by the time it ends.
    def __del__(self, deregister_frames=process.deregister_frames) -> None:  # type: ignore[no-untyped-def]
        """The collector finalises a cycle in any order, so one that others need waits for them."""
        self._is_dropped = True
        waiting = [self]
        while waiting:
            memory = waiting.pop()
            if memory._is_dropped and not memory._users:
                memory._is_dropped = False
                memory.destroy()
                if memory._frames:
                    deregister_frames(memory._frames)
                if memory._registration is not None:
                    memory._registration.end()
                for needed in memory._needs:
                    needed._users.discard(id(memory))
                waiting += memory._needs


@atexit.register
def _destroy_all() -> None:
    """While destructors can still call back into Python."""
    for memory in reversed(list(_with_destructors)):
        memory.destroy()
