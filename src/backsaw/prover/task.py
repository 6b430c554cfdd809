"""One function to prove, and the time that it may take."""

import re
import time
from dataclasses import dataclass

from backsaw.ir.code import Body
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global, Module
from backsaw.prover.results import Undecided


class OutOfTime(Undecided):
    """Unlike other doubts, it is never that of one path."""


class NoAnswer(OutOfTime):
    """One question took all of its time. The budget may allow a longer try."""


class Budget:
    """Of this thread's CPU time, so that a busy machine gives the same verdicts."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.deadline = time.thread_time() + seconds

    def check(self) -> None:
        if time.thread_time() > self.deadline:
            raise OutOfTime(f"the budget is spent: {self.seconds:g} s")


@dataclass(frozen=True)
class Task:
    module: Module
    layout: DataLayout
    function: Global
    body: Body
    symbol: int  # its value in the object
    seconds: float  # for one question to the solver
    budget: Budget

    @property
    def text(self) -> str:
        return self.module.text[self.function.start : self.function.end]

    @property
    def has_undef(self) -> bool:
        """Only the text tells, since the parser reads undef as it reads poison."""
        return re.search(r"\bundef\b", self.text) is not None
