"""What the IR leaves open in a run, and what cuts the run short."""

from collections.abc import Callable

from backsaw.ir.values import Value
from backsaw.prover import floats
from backsaw.prover.annotations import Notes
from backsaw.prover.evaluator import Datum, Scalar
from backsaw.prover.promises import holds_of
from backsaw.prover.results import Undecided
from backsaw.prover.terms import TRUE, Term, constant

Evaluate = Callable[[Value], Datum]  # an operand, as the run now has it


def poisoned(bits: int) -> Scalar:
    return Scalar(constant(0, bits), TRUE)


def is_nan(term: Term) -> bool:
    return term.bits in floats.TYPES and floats.is_nan(term) is TRUE


def require(condition: Term | bool) -> None:
    if condition is not TRUE and condition is not True:
        raise Undecided("the IR may have no meaning here")


def known_number(datum: Datum) -> int:
    term, poison = datum[0]
    require(~poison)
    return term.number


def keep(notes: Notes, datum: Datum) -> None:
    """Requires what the notes promise of the value."""
    require("nofpclass" not in notes)
    for term, poison in datum:
        require(holds_of(notes, term, poison))
