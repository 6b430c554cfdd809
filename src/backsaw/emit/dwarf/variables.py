"""Walks a finished function once, and notes where each variable's expression changes.

A variable is looked at only while it is in scope, and only if its formula or the places of its values have changed.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import final

from backsaw.emit.dwarf.entries import unsigned
from backsaw.emit.dwarf.formulas import Formula, Formulas, is_piece, piece
from backsaw.emit.dwarf.holdings import Holdings
from backsaw.emit.dwarf.late_stores import hide_unsettled
from backsaw.emit.dwarf.listing import Listing
from backsaw.emit.dwarf.scopes import Scopes
from backsaw.emit.dwarf.sources import Sources
from backsaw.emit.dwarf.states import UNKNOWN_SIZE, States, Tracked, state_at
from backsaw.mir.bindings import Bindings, Point
from backsaw.mir.code import Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.locations import Place
from backsaw.mir.physical import without


def locate_variables(
    function: Function, bindings: Bindings, sources: Sources, listing: Listing, scopes: Scopes
) -> tuple[list[Tracked], list[Symbol]]:
    """Also gives the symbols that their expressions name."""
    holdings = Holdings(function, listing, bindings.arguments)
    formulas = Formulas(function, bindings, set(holdings.places), function.target.assembly.widens_singles)
    states = States(bindings, sources, scopes, formulas)
    if states.owners:
        _Walk(states, holdings, formulas).run(listing, scopes)
    if function.level:
        hide_unsettled(states.variables, bindings, listing)
    return states.variables, formulas.symbols


@final
class _Walk:
    def __init__(self, states: States, holdings: Holdings, formulas: Formulas) -> None:
        self.states = states
        self.holdings = holdings
        self.formulas = formulas
        self.users: dict[Value, int] = {}  # the bits whose formulas have it in a hole
        for tracked in states.variables:
            tracked.scope.visible |= ((1 << len(tracked.cells)) - 1) << tracked.first
            for index, cell in enumerate(tracked.cells):
                self._use(cell.formula, 1 << tracked.first + index)

    def _use(self, formula: Formula, bit: int) -> None:
        for value in formula.holes:
            formula.holdings |= self.holdings.want(value)
            self.users[value] = self.users.get(value, 0) | bit
        if formula.spare is not None:
            self._use(formula.spare, bit)

    def run(self, listing: Listing, scopes: Scopes) -> None:
        for scope in scopes.all:
            if scope.parent is not None:
                scope.visible |= scope.parent.visible
        shown = stale = state = before = 0  # `shown` is the state in which each variable was last looked at
        point: Point | None = None
        scope = scopes.root
        for position, held in enumerate(self.holdings.follow()):
            index = position >> 1
            if held == before and listing.points[index] is point and scopes.of_instr[index] is scope:
                continue
            if listing.points[index] is not point:
                point = listing.points[index]
                state = state_at(point)
            scope = scopes.of_instr[index]
            changed, before = held ^ before, held
            while changed:
                value = self.holdings.holdings[changed.bit_length() - 1][1]
                changed = without(changed, self.holdings.of_value[value])
                stale |= self.users[value]
            due = ((state ^ shown) | (stale & state)) & scope.visible
            if due:
                shown ^= (state ^ shown) & scope.visible
                stale = without(stale, scope.visible)
            while due:
                tracked = self.states.owners[due.bit_length() - 1]
                due &= (1 << tracked.first) - 1
                _set(tracked, self._expression(tracked, state, held), position)
        for tracked in self.states.variables:
            _finish(tracked)

    def _expression(self, tracked: Tracked, state: int, held: int) -> bytes:
        bits = state >> tracked.first & (1 << len(tracked.cells)) - 1
        pieces: list[bytes] = []  # from the last
        reached = -1
        while bits:
            top = bits.bit_length() - 1
            cell = tracked.cells[top]
            formula, start, end = cell.formula, cell.start, cell.end
            bits ^= 1 << top
            while bits:
                top = bits.bit_length() - 1
                cell = tracked.cells[top]
                if cell.formula is not formula or cell.end != start:
                    break
                start, bits = cell.start, bits ^ 1 << top
            code = self._filled(formula, held)
            if not code and formula.spare is not None:
                code = self._filled(formula.spare, held)
            if not code or (start % 8 != 0 if formula.is_address else end - start != formula.size):
                continue
            if start > 0 and code[0] == 0x03:  # a symbol can only come first
                continue
            if start > formula.offset:
                code += b"\x23" + unsigned((start - formula.offset) // 8)
            if start == 0 and (end == tracked.size or (tracked.size == UNKNOWN_SIZE and not pieces)):
                return code
            if end < UNKNOWN_SIZE:
                gap = reached - end if reached >= 0 else tracked.size - end if tracked.size < UNKNOWN_SIZE else 0
                pieces.append(code + (b"" if is_piece(code) else piece(end - start)) + (piece(gap) if gap else b""))
                reached = start
        if reached > 0:
            pieces.append(piece(reached))
        pieces.reverse()
        return b"".join(pieces)

    def _filled(self, formula: Formula, held: int) -> bytes:
        if not formula.holes:
            return formula.parts[0]
        held &= formula.holdings
        code = formula.known.get(held)
        if code is None:
            places: list[Place] = []
            for value in formula.holes:
                own = held & self.holdings.of_value[value]
                if own:
                    places.append(self.holdings.holdings[own.bit_length() - 1][0])
            code = self.formulas.filled(formula, places) if len(places) == len(formula.holes) else b""
            formula.known[held] = code
        return code


def _set(tracked: Tracked, code: bytes, position: int) -> None:
    if code == tracked.current:
        return
    if tracked.current:
        bounds = tracked.scope.bounds
        at = bisect_left(bounds, position)
        end = bounds[at - 1] if at % 2 == 0 else position  # where the scope's code last ended, if it starts again here
        tracked.ranges.append((tracked.since, end, tracked.current))
    tracked.current, tracked.since = code, position


def _finish(tracked: Tracked) -> None:
    bounds = tracked.scope.bounds
    if tracked.current and tracked.since == bounds[0]:
        tracked.fixed = tracked.current
    else:
        _set(tracked, b"", bounds[-1])
