"""Chooses how to decide one function."""

import re
from dataclasses import replace
from typing import NamedTuple

from backsaw.prover.enumeration import Enumeration
from backsaw.prover.evaluator import intrinsic_of
from backsaw.prover.flow import Code, Flow
from backsaw.prover.lockstep.constants import Constants
from backsaw.prover.lockstep.proof import Proof
from backsaw.prover.lockstep.source import is_ordered, successors
from backsaw.prover.results import OutOfScope, Result, Undecided
from backsaw.prover.task import NoAnswer, Task
from backsaw.prover.witness import Witness

_FIRST_TRY = 0.5  # seconds for a question, where enumeration may do better
_OUTLINE_ATOMIC = r"__aarch64_(cas|swp|ldadd|ldclr|ldeor|ldset)\d+_\w+"


class _Outcome(NamedTuple):
    result: Result
    doubt: Undecided | None = None


def decide(task: Task, code: Code, constants: Constants, witness: Witness | None, proved: Result) -> Result:
    """Lockstep takes calls and loops. Enumeration takes neither, but knows atomics and finds counterexamples."""
    instructions = [instruction for block in task.body.reachable for instruction in block.instructions]
    ranks = {block: rank for rank, block in enumerate(task.body.reachable)}
    is_simple = not any(each.call and not intrinsic_of(each) for each in instructions) and all(
        ranks[to] > ranks[block] for block in ranks for to in successors(block)
    )
    if is_simple and any(map(is_ordered, instructions)):
        if not proved.calls:
            first = _enumerate(task, code, proved).result
            if first.status != "undecided":
                return first
            second = _in_lockstep(task, code, constants, witness, proved).result
            return second if second.status == "proved" else first
        is_outlined = any(re.fullmatch(_OUTLINE_ATOMIC, callee) for callee in proved.calls)
        reason = "an atomic operation is not in line: " * is_outlined + f"it calls {', '.join(proved.calls)}"
        return replace(proved, status="undecided", reason=reason)
    if not is_simple or proved.calls:
        return _in_lockstep(task, code, constants, witness, proved).result
    quick = _in_lockstep(replace(task, seconds=min(task.seconds, _FIRST_TRY)), code, constants, witness, proved)
    if quick.doubt is None:
        return quick.result
    enumerated = _enumerate(task, code, proved)
    if not isinstance(enumerated.doubt, OutOfScope):
        return enumerated.result
    if isinstance(quick.doubt, NoAnswer):
        return _in_lockstep(task, code, constants, witness, proved).result
    return quick.result


def _in_lockstep(task: Task, code: Code, constants: Constants, witness: Witness | None, proved: Result) -> _Outcome:
    try:
        Proof(task, code, constants, witness).prove()
    except Undecided as doubt:
        return _undecided(doubt, code, proved)
    return _Outcome(_with_code(proved, code))


def _enumerate(task: Task, code: Code, proved: Result) -> _Outcome:
    try:
        code = Flow(code.isa, code.image, code.start, code.span.stop - code.start)
        result = Enumeration(task, code).decide(_with_code(proved, code))
    except Undecided as doubt:
        return _undecided(doubt, code, proved)
    return _Outcome(replace(result, trusted=_with_code(proved, code).trusted))


def _undecided(doubt: Undecided, code: Code, proved: Result) -> _Outcome:
    result = replace(_with_code(proved, code), status="undecided", reason=str(doubt))
    return _Outcome(result, doubt.with_traceback(None))  # which would keep the whole attempt alive


def _with_code(result: Result, code: Code) -> Result:
    added = sorted({each.mnemonic for each in code.listing() if each.is_added})
    return replace(result, code=code.lines(), trusted=added)
