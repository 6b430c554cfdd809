"""What the scheduler knows of a core, and how a function finds its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.ir.types import INTEGER
from backsaw.mir.ops import DISGUISES, LOADS, STORES, Op

if TYPE_CHECKING:
    from backsaw.mir.function import Function

# Units. Each takes one instruction at a time; ANY_UNIT is limited only by the core's width.
ANY_UNIT: Final = 0
MEMORY: Final = 1
MULTIPLIER: Final = 2
SHIFTER: Final = 3
FLOATING: Final = 4
ADDED: Final = 5
UNITS: Final = 6


@final
class Timing:
    """Of one operation on one core, in cycles."""

    def __init__(self, latency: int, unit: int = ANY_UNIT, wait: int = 1, busy: int = 1) -> None:
        self.latency = latency  # from its start to that of a user
        self.unit = unit
        self.wait = wait  # it starts at least so long after whatever made a source
        self.busy = busy  # until its unit takes another
        self.slots = 1  # how many instructions it stands for
        self.addend = -1  # the source that is added to a product
        self.addend_lag = 2  # how much later than the others it is needed
        self.steps_base = False  # its last result is an address, which is ready at once


@final
class Core:
    """A core that starts up to `width` instructions a cycle, in order. With a width of 0 it reorders them itself.

    `load`, `multiply`, `divide`, `floating` and `float_divide` are latencies; that of other arithmetic is 1.
    An access, a multiplication or a shift reads its sources early on some cores: it then starts at least
    `address_wait`, `multiply_wait` or `shift_wait` cycles after what made them.
    """

    def __init__(
        self,
        width: int = 1,
        *,
        load: int = 2,
        multiply: int = 3,
        divide: int = 20,
        floating: int = 4,
        float_divide: int = 20,
        address_wait: int = 1,
        multiply_wait: int = 1,
        shift_wait: int = 1,
        pairs_loads: bool = False,
        pairs_shifts: bool = True,
    ) -> None:
        least = min(load, multiply, divide, floating, float_divide, address_wait, multiply_wait, shift_wait)
        if width < 0 or least < 1:
            raise ValueError("a core's width is at least 0, and each of its other figures at least 1")
        self.width = width
        self.load = load
        self.multiply = multiply
        self.divide = divide
        self.floating = floating
        self.float_divide = float_divide
        self.address_wait = address_wait
        self.multiply_wait = multiply_wait
        self.shift_wait = shift_wait
        self.pairs_loads = pairs_loads  # two may start in one cycle
        self.pairs_shifts = pairs_shifts


OUT_OF_ORDER: Final = Core(0)


@final
class Cores:
    """A target's. `generic` serves any name that has no table.

    An operation counts as a multiplication, a division, a shift or a load from a table of addresses if its
    syntax holds one of those words, in which `_` stands for a space.
    """

    def __init__(
        self,
        generic: Core = OUT_OF_ORDER,
        multiplies: str = "mul",
        divisions: str = "div",
        shifts: str = "",
        loads: str = "",
    ) -> None:
        self.generic = generic
        self.multiplies = multiplies.split()
        self.divisions = divisions.split()
        self.shifts = [word.replace("_", " ") for word in shifts.split()]
        self.loads = loads.split()
        self.named: dict[str, Core] = {}
        self.families: list[tuple[str, Core]] = []  # by the start of their names
        self.given: dict[Op, tuple[int, int]] = {}  # a latency and a busy time that hold on every core
        self.avoids_vectors = False  # their instructions depend on a mode, which is costly to change
        self._pipelines: dict[str, Pipeline] = {}

    def add(self, names: str, core: Core) -> None:
        """A name that ends in `*` stands for all that start so and have no table of their own."""
        for name in names.split():
            if name.endswith("*"):
                self.families.append((name[:-1], core))
            else:
                self.named[name] = core

    def give(self, op: Op, latency: int, busy: int) -> None:
        if latency < 1 or busy < 1:
            raise ValueError(f"the latency of {op.name} and the time for which it is busy are at least 1")
        self.given[op] = (latency, busy)

    def find(self, name: str) -> Core:
        core = self.named.get(name)
        if core is not None:
            return core
        for start, family in self.families:
            if name.startswith(start):
                return family
        return self.generic

    def pipeline(self, name: str) -> Pipeline:
        pipeline = self._pipelines.get(name)
        if pipeline is None:
            pipeline = self._pipelines[name] = Pipeline(self, self.find(name))
        return pipeline


@final
class Pipeline:
    """The timings of a target's operations on one core, each worked out when it is first met."""

    def __init__(self, cores: Cores, core: Core) -> None:
        self.cores = cores
        self.core = core
        self._timings: dict[Op, Timing] = {}
        self._free = Timing(0, ANY_UNIT, 0)
        self._free.slots = 0

    def timing(self, op: Op) -> Timing:
        timing = self._timings.get(op)
        if timing is None:
            if op.flags & DISGUISES:
                return self._free
            timing = self._timings[op] = self._by_kind(op)
            timing.steps_base = op.has_ties and op.flags & (LOADS | STORES) != 0 and _steps_base(op)
            if timing.unit == MULTIPLIER and len(op.args) > 2 and op.args[2].is_register:
                timing.addend = 2
            elif timing.unit == FLOATING and op.has_ties and _mentions(op, self.cores.multiplies):
                timing.addend = [field.tied >= 0 for field in op.args].index(True)  # it multiplies, and only then adds
                timing.addend_lag = timing.latency - 1
                timing.latency += timing.addend_lag
            if op.generic:  # a copy, which mostly vanishes, or a label
                timing.latency = timing.slots = timing.wait = 0
            elif op.expand is not None and op.usual_size > 4:
                timing.slots = 2
                timing.latency += 1
            if op in self.cores.given:
                timing.latency, timing.busy = self.cores.given[op]
                if timing.busy > 1 and timing.unit == ANY_UNIT:
                    timing.unit = ADDED
        return timing

    def _by_kind(self, op: Op) -> Timing:
        cores, core = self.cores, self.core
        if op.flags & STORES:
            return Timing(1, MEMORY, core.address_wait)
        if op.flags & LOADS or _mentions(op, cores.loads):
            return Timing(core.load, ANY_UNIT if core.pairs_loads else MEMORY, core.address_wait)
        divides = _mentions(op, cores.divisions)
        if any([field.is_register and field.type.kind != INTEGER for field in op.defs + op.args]):
            if divides:
                return Timing(core.float_divide, FLOATING, busy=core.float_divide)
            return Timing(core.floating, FLOATING, core.multiply_wait)
        if divides:
            return Timing(core.divide, MULTIPLIER, core.multiply_wait, core.divide)
        if _mentions(op, cores.multiplies):
            return Timing(core.multiply, MULTIPLIER, core.multiply_wait)
        if _mentions(op, cores.shifts):
            return Timing(1, ANY_UNIT if core.pairs_shifts else SHIFTER, core.shift_wait)
        return Timing(1)


def pipeline_of(function: Function) -> Pipeline | None:
    """If scheduling can pay."""
    cores, options, attributes = function.target.cores, function.target.options, function.source.attributes
    pipeline = cores.pipeline(attributes.get("tune-cpu") or options.tune or options.cpu)
    if not pipeline.core.width or not function.level or function.minimizes_size or "strictfp" in attributes:
        return None
    return None if cores.avoids_vectors and (function.is_scalable or function.has_vectors()) else pipeline


def _mentions(op: Op, words: list[str]) -> bool:
    return any([word in op.syntax for word in words])


def _steps_base(op: Op) -> bool:
    return len(op.defs) > 1 or op.flags & STORES != 0
