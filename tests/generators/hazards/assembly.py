"""Inline assembly that ruins whatever it says that it clobbers."""

from tests.generators.hazards.dialects import draw_clobbers
from tests.generators.hazards.program import defined
from tests.generators.hazards.statements import Statements
from tests.generators.values import wrap


class Assembly(Statements):
    def inline(self, type, lines, constraints, arguments, meaning, effects="sideeffect"):
        template = "\\0A".join(lines).replace(";", "\\0A")
        text = f'call {type or "void"} asm {effects} "{template}", "{",".join(constraints)}"({", ".join(arguments)})'
        return self.step(type, text, meaning)

    def interrupt(self):
        self.inline(None, [self.dialect.interrupt], ["~{memory}"] * self.chance(0.5), [], lambda run: None)

    def assembly(self):
        dialect, word, size = self.dialect, self.word, self.machine.bits // 8
        ruins, clobbers = draw_clobbers(self.rng, self.machine, dialect, self.kept)
        kind, r = self.rng.choice(["bare", "tied", "early", "load", "store"]), dialect.register
        if kind == "bare":
            self.inline(None, ruins, clobbers, [], lambda run: None)
        elif kind in ("tied", "early"):
            lines = [*[dialect.move] * (kind == "early"), *ruins, dialect.add]
            constraints = [f"={r}", "0", r] if kind == "tied" else [f"=&{r}", r, r]
            arguments = [f"{self.value(word):t}", f"{self.value(word):t}"]

            def add(run, x, y):
                return wrap(defined(x) + defined(y), 8 * size)

            self.absorb(
                self.inline(word, lines, constraints + clobbers, arguments, add, "sideeffect" * self.chance(0.5))
            )
        else:
            pointer, align = self.place(size)
            memory = f"ptr elementtype({word}) {pointer if align == size else self.regions[0][0]}"
            if kind == "load":
                lines, constraints = [*ruins, dialect.load], [f"={r}", "*m", *clobbers]
                self.absorb(self.inline(word, lines, constraints, [memory], lambda run, p: run.load(p, size)))
            else:
                lines, arguments = [*ruins, dialect.store], [memory, f"{self.value(word):t}"]
                self.inline(None, lines, ["=*m", r, *clobbers], arguments, lambda run, p, x: run.store(p, size, x))

    def assembly_jump(self):
        if not self.dialect.branch:
            return
        ruins, clobbers = draw_clobbers(self.rng, self.machine, self.dialect, self.kept)
        template = "\\0A".join([*ruins, self.dialect.branch]).replace(";", "\\0A")
        constraints, flag = ",".join(["r", "!i", *clobbers]), self.small(self.word, 1)
        onward, taken = self.new_block(), self.new_block()
        text = f'callbr void asm sideeffect "{template}", "{constraints}"({flag:t}) to {onward} [{taken}]'
        self.end(text, lambda run, x: defined(x), onward, taken)
        self.block = onward
        self.body(2)
        self.enter(taken)
