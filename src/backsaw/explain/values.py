"""Leads from rows to the values that the table of locations lists, and back."""

from __future__ import annotations

from itertools import groupby

from backsaw.explain.lineage import Lineage, stand_ins
from backsaw.explain.listing import Listing
from backsaw.explain.rows import Entry, Row, readable
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Instr, Value
from backsaw.mir.locations import UNKNOWN, Locations
from backsaw.mir.printer import print_value

LONGEST_CHAIN = 8


class Values:
    def __init__(self, listing: Listing, locations: Locations) -> None:
        self.listing = listing
        self.locations = locations
        self.lines: dict[int, int] = {}  # by a value's number, the row of the IR for which it was made
        self._defined: dict[int, Value] = {}
        self._aliases: dict[Value, Value] = {}
        self._phis: set[int] = set()

    def note_translation(self, entries: list[Entry]) -> None:
        """A line of the IR that needs no instruction, such as an address in the frame, is folded into its users."""
        listing = self.listing
        coded = {entry.row.line for entry in entries}
        silent = {row for row in listing.instructions if row not in coded}
        for row in silent:
            listing.rows[row].note = "needs no instruction of its own"
        operands: dict[int, str] = {}  # by silent row
        for local, leaves in self.locations.locals.items():
            row = listing.locals.get(local.number, -1)
            if row in silent and len(leaves) == 1:
                operands[row] = readable(print_value(leaves[0][0]))
                listing.rows[row].note = f"needs no instruction: it is {operands[row]}"
        code = [entry for entry in entries if entry.row.kind != "label"]
        for line, group in groupby(code, lambda entry: entry.row.line):
            made = list(group)
            for source in listing.sources_of(line) if line is not None else []:
                if source in silent:
                    users = [entry for entry in made if source in operands and operands[source] in entry.row.text]
                    for user in users or made[:1]:
                        user.folds += [row for row in self._silent_chain(source, silent) if row not in user.folds]

    def _silent_chain(self, row: int, silent: set[int]) -> list[int]:
        """The row, and those like it from which it derives."""
        chain = [row]
        for each in chain:
            if len(chain) < LONGEST_CHAIN:
                chain += [source for source in self.listing.sources_of(each) if source in silent]
        return list(dict.fromkeys(chain))

    def note_definitions(self, lineage: Lineage) -> None:
        self._aliases |= lineage.aliases
        for value, instr in lineage.definitions.items():
            seen = lineage.after[instr]
            self._defined[value.number] = value
            if seen.line is not None and seen.op is not G.ARGUMENTS:
                self.lines.setdefault(value.number, seen.line)
            if seen.op is G.PHI:
                self._phis.add(value.number)

    def written_by(self, instr: Instr) -> list[int]:
        return list(dict.fromkeys(value.number for _, value in self.locations.steps.get(instr, UNKNOWN).starts))

    def note_allocation(self, rows: list[Row]) -> dict[int, str]:
        """Gives the rows so far the values that theirs have become. Returns the names that values have in the IR."""
        real = {value for value in self._defined.values() if value.replacement is None}
        fates = {number: self._fate(value, real) for number, value in self._defined.items()}
        for row in dict.fromkeys(rows):
            row.values = list(dict.fromkeys(fate for number in row.values for fate in fates[number]))
        listing = self.listing
        names: dict[int, str] = {}
        for local in self.locations.locals:
            if (line := listing.locals.get(local.number)) is not None:
                pieces = [value.number for value, _ in self.locations.pieces_of(local) if value.kind == VIRTUAL]
                listing.rows[line].values += pieces
                names |= {piece: listing.name_in(line) for piece in pieces if self.lines.get(piece) == line}
        for number, line in self.lines.items():
            listing.rows[line].values += fates[number]
            if number in self._phis:
                names.setdefault(number, listing.name_in(line))
        for row in listing.rows:
            row.values = list(dict.fromkeys(row.values))
        return {number: name for number, name in names.items() if name}

    def _fate(self, value: Value, real: set[Value]) -> list[int]:
        parts = stand_ins(value, real)
        parts += [other for part in parts if part in self._aliases for other in stand_ins(self._aliases[part], real)]
        return [listed.number for part in parts if (listed := self.locations.original(part)) is not None]
