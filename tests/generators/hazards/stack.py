"""Locals that are dynamic, over-aligned, short-lived or escaping, and setjmp."""

from tests.generators.hazards import partners
from tests.generators.hazards.program import Memory, Step, defined
from tests.generators.hazards.statements import Statements


class Stack(Statements):
    def slot(self, size, align, is_alive):
        pointer = self.program.operand("ptr")
        step = Step(pointer, f"alloca [{size} x i8], align {align}", lambda run: (Memory(size, is_alive), 0))
        self.program.blocks[0].steps.insert(0, step)
        return pointer

    def mark_lifetime(self, which, pointer):
        def mark(run, p):
            memory = defined(p)[0]
            memory.is_alive, memory.bytes = which == "start", {}

        self.step(None, f"call void @llvm.lifetime.{which}.p0({pointer:t})", mark)

    def alignment(self):
        return self.rng.choice([1, 4, 8, 8, 8, 16, 32, 64, 256] if self.chance(0.5) else [8])

    def fill(self, pointer, size, align):
        if self.may_call and self.chance(0.7):
            self.call("void", "fill", partners.fill, pointer, size, self.value(self.word))
            return
        for at in range(0, size, 8):
            self.store(self.value("i64"), self.offset(pointer, at), min(align, 8), self.rng.choice(["", "volatile"]))

    def use_local(self, pointer, size, align):
        """Fills it, runs other statements, which may use it, and reads it back."""
        if self.may_call and align > 1 and self.chance(0.4):
            self.absorb(self.call(self.word, "misalignment", lambda run, p, mask: 0, pointer, align))
        self.fill(pointer, size, align)
        is_escaped = self.may_call and self.chance(0.3)
        pointer = self.call("ptr", "launder", lambda run, p: p, pointer) if is_escaped else pointer
        self.regions.append((pointer, size, align))
        self.body()
        self.regions.pop()
        if self.may_call and self.chance(0.6):
            self.absorb(self.call(self.word, "digest", partners.digest, pointer, size))
        else:
            self.absorb(self.load("i64", self.offset(pointer, size - 8), min(align, 8)))

    def local(self):
        size, align, is_marked = self.rng.choice([8, 16, 32]), self.alignment(), self.chance(0.7)
        unused = self.rng.choice([0, 0, 0, 0, 0, 256, 4096, 70144])
        pointer = self.slot(size + unused, align, is_alive=not is_marked)
        if is_marked:
            self.mark_lifetime("start", pointer)
        self.use_local(self.offset(pointer, unused) if unused and self.chance(0.5) else pointer, size, align)
        if is_marked and self.chance(0.9):
            self.mark_lifetime("end", pointer)

    def overlapping_locals(self):
        """Lifetimes that do not nest, and that may start again."""
        slots = [(self.slot(16, align := self.alignment(), is_alive=False), align) for _ in range(3)]
        alive = []

        def toggle(pointer, align):
            if (pointer, align) in alive:
                alive.remove((pointer, align))
                self.absorb(self.load("i64", self.offset(pointer, self.rng.choice([0, 8])), min(align, 8), "volatile"))
                self.mark_lifetime("end", pointer)
            else:
                alive.append((pointer, align))
                self.mark_lifetime("start", pointer)
                self.fill(pointer, 16, align)

        for slot in self.rng.choices(slots, k=self.rng.randint(3, 6)):
            toggle(*slot)
            if self.chance(0.3):
                self.body(1)
        for slot in self.rng.sample(alive, len(alive)):
            toggle(*slot)

    def dynamic_local(self):
        size, align = self.rng.choice([8, 16]), self.alignment()
        saved = None
        if self.chance(0.6):
            saved = self.step("ptr", "call ptr @llvm.stacksave.p0()", lambda run: len(run.dynamic))
        if self.chance(0.2):
            self.enter(self.new_block())
            count = self.literal(self.word, size)
        else:
            count = self.binary("add", self.small(self.rng.choice([self.word, "i32", "i16"]), 63), size)
        pointer = self.step("ptr", f"alloca i8, {count:t}, align {align}", lambda run, count: run.allocate(count))
        if self.may_call and self.chance(0.5):
            self.call("void", "fill", partners.fill, pointer, self.cast(count, self.word), 0)
        self.use_local(pointer, size, align)
        if saved is not None:
            last = self.load("i32", pointer, 1)  # used only after the memory is gone
            self.step(None, f"call void @llvm.stackrestore.p0({saved:t})", lambda run, count: run.release(count))
            with self.when(self.condition()):
                self.interrupt()
                self.absorb(last)

    def cold_escape(self):
        """Only a rare path needs the frame, but a pointer into it lives on."""
        is_marked, align = self.chance(0.5), self.rng.choice([8, 8, 8, 32])
        local, pointer = self.slot(16, align, is_alive=not is_marked), self.variable(self.regions[0][0])
        cell = self.address("scratch", partners.SCRATCH - 16 * (self.depth + 1)) if self.chance(0.3) else None
        if cell is not None:
            self.keep_pointer(pointer, cell)
        with self.when(self.condition(), is_cold=self.chance(0.7)), self.calls(self.chance(0.7)):
            if is_marked:
                self.mark_lifetime("start", local)
            self.fill(local, 16, align)
            escaped = self.call("ptr", "launder", lambda run, p: p, local) if self.may_call else local
            if cell is None:
                self.assign(pointer, escaped)
            else:
                self.keep_pointer(escaped, cell)
        self.interrupt()
        if cell is not None:
            pointer = self.step("ptr", f"load volatile ptr, {cell:t}", lambda run, p: run.read(p, 1)[0])
        self.regions.append((pointer, 16, 8))
        self.body(2)
        self.regions.pop()
        self.absorb(self.load("i64", self.offset(pointer, self.rng.choice([0, 8])), 8, "volatile"))
        if is_marked:
            self.mark_lifetime("end", local)

    def keep_pointer(self, pointer, cell):
        self.step(None, f"store volatile {pointer:t}, {cell:t}", lambda run, p, to: run.write(to, [p]))

    def set_jump(self):
        if not self.machine.supports("libc") or len(self.jump_buffers) == partners.JUMP_BUFFERS:
            return
        buffer = self.address("jump_buffers", partners.JUMP_BUFFER * len(self.jump_buffers))
        code = self.step("i32", f"call i32 @setjmp({buffer:t}) returns_twice", lambda run, p: run.set_jump(p))
        first, second, after = self.new_block(), self.new_block(), self.new_block()
        self.branch(self.compare("eq", code, 0), first, second)
        self.block = first
        self.jump_buffers.append(buffer)
        with self.calls(True):
            self.body()
            self.leap()
        self.jump_buffers.pop()
        self.jump(after)
        self.block = second
        self.absorb(code)
        self.body(2)
        self.enter(after)

    def leap(self):
        self.call("void", "leap", partners.leap, self.rng.choice(self.jump_buffers), self.small(self.word, 3))
