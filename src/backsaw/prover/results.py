"""What the prover answers: plain values that pickle, and that `dataclasses.asdict` turns into JSON."""

from dataclasses import dataclass, field
from typing import Literal

SECONDS = 60.0  # of CPU time, for one question to the solver
BUDGET = float("inf")  # likewise, for one function

Status = Literal["proved", "refuted", "undecided"]
Property = Literal["values", "atomicity", "ordering", "progress"]


class Undecided(Exception):
    """The function, or one path through it, is beyond the prover."""


class OutOfScope(Undecided):
    """The method does not model something in the IR, however long it may take."""


@dataclass(frozen=True)
class Line:
    offset: int  # from the start of the function
    text: str
    at_fault: bool = False

    def __str__(self) -> str:
        return f"{'>' if self.at_fault else ' '} {self.offset:4x}  {self.text}"


@dataclass(frozen=True)
class Counterexample:
    property: Property
    inputs: dict[str, int]
    expected: int | None = None
    actual: int | None = None
    replay: str = ""  # what QEMU made of it, or why it was not asked
    confirmed: bool = False  # QEMU gave `actual` too

    def __str__(self) -> str:
        values = {**self.inputs, "expected": self.expected, "actual": self.actual}
        lines = [f"{name} = {value:#x}" for name, value in values.items() if value is not None]
        return "\n".join([*lines, self.replay]).strip()


@dataclass(frozen=True)
class Result:
    function: str
    status: Status
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)  # the symbols that its code calls
    counterexample: Counterexample | None = None
    code: list[Line] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)  # added instructions, taken to mean what their plug-in says
    instructions: int = 0  # in its machine code, whatever the verdict
    seconds: float = field(default=0.0, compare=False)  # of CPU time

    def __str__(self) -> str:
        details = [f"note: {note}" for note in self.notes]
        if self.trusted:
            details.append(f"trusted: the meaning{'s' * (len(self.trusted) > 1)} of {', '.join(self.trusted)}")
        if self.counterexample:
            details += [*str(self.counterexample).splitlines(), *map(str, self.code)]
        return "\n  ".join([f"{self.function}: {self.status}" + (self.reason and f": {self.reason}"), *details])


def default_budget(timeout: float) -> float:
    """Long enough that a question which takes all of `timeout` is not cut short."""
    return max(3 * timeout, SECONDS)


def repeatable(fields: list[tuple[str, object]]) -> dict[str, object]:
    """A `dict_factory` for `dataclasses.asdict`, which leaves out what differs from run to run."""
    return {name: value for name, value in fields if name != "seconds"}


def exit_status(statuses: list[str]) -> int:
    return 1 if "refuted" in statuses else 3 if "undecided" in statuses or "rejected" in statuses else 0
