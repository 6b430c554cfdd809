"""Strength reduction: `p + 4 * i` in a loop becomes a pointer that steps by 4.

The uses with one stride form a family, which shares one counter; each use adds its own constant distance. A counter
that only tests for the end hands that test to another, or counts down to zero. Steps move to the end of the round, so
that the old and the new value are never alive together.

Costs are in instructions for each round; one in a block that runs in half of the rounds counts a half. A family gains
the arithmetic that derives its uses, but for what an addressing mode would do anyway. It pays for:

    its counter        1; ABSORBED_STEP if an access of every round can do the step; 0 if one has that stride already
    each other base    1 to add its distance from the counter, unless the access takes an index
    each other offset  1, unless the use is an address

    a[i] = b[i] + 1        without scaled indexes gains 3 (a shift, two sums) and pays 2 (a step, the distance to b)

A family is served if it gains more than LEAST_GAIN. If that would leave the old counter with nothing but the test for
the end, its step is saved too, so one or two families may then be served at a small loss.

Needs: loops with preheaders, dominators and frequencies. Invariant code should be out of the loops.
Spoils: use counts and `Instr.position`.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Block, Instr, Loop, Value
from backsaw.mir.flow import preheader_of
from backsaw.mir.frequency import total_of
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, COMPARES, LOADS, STORES
from backsaw.mir.origins import derived_from
from backsaw.mir.uses import update_uses
from backsaw.optimize.affine import Affine, Counter, Induction, invariant

MOST_NEW_COUNTERS: Final = 4
MOST_LEVELS: Final = 12  # of a nest, from the inside; each takes a walk over the function
LEAST_GAIN: Final = 0.2  # less is not worth another register
SMALL_GAIN: Final = 1.0  # for optsize, where the start of the counter must be paid for too
ABSORBED_STEP: Final = 0.3  # not free, as tune.indexing may fail to join it
EVERY_ROUND: Final = 0.99
PAGE: Final = 4096


def reduce_strength(function: Function) -> None:
    loops = [block.loop for block in function.blocks if block.loop is not None and block.loop.header is block]
    if not loops:
        return
    heights = {loop: 0 for loop in loops}  # how many levels of loops each holds
    for loop in reversed(loops):
        if loop.parent is not None:
            heights[loop.parent] = max(heights[loop.parent], heights[loop] + 1)
    for height in range(min(max(heights.values()) + 1, MOST_LEVELS)):
        update_uses(function)
        for loop in loops:
            if heights[loop] == height:
                _reduce(function, loop)


def _reduce(function: Function, loop: Loop) -> None:
    preheader = preheader_of(loop)
    if preheader is not None and len(loop.header.predecessors) == 2:
        induction = Induction(function, loop, preheader)
        if induction.counters:
            Reducer(function, induction).run()


@final
class Use:
    def __init__(self, user: Instr, index: int, form: Affine) -> None:
        assert user.block is not None
        self.user = user
        self.index = index
        self.form = form
        self.value = user.args[index]
        self.block = user.block.predecessors[index] if user.op is G.PHI else user.block
        self.is_address = user.op.generic and user.op.flags & (LOADS | STORES) != 0 and _is_address(user, index)


def _is_address(user: Instr, index: int) -> bool:
    return index == 1 if user.op is G.STORE else user.op is G.LOAD or user.op is G.ZEXTLOAD or user.op is G.SEXTLOAD


@final
class Reducer:
    def __init__(self, function: Function, induction: Induction) -> None:
        self.function = function
        self.addressing = function.target.patterns.addressing
        self.induction = induction
        self.loop = induction.loop
        self.counters = induction.counters
        self.b = Builder(function, induction.preheader)
        self.tests: list[Use] = []
        self.families: dict[tuple[int, Value | None], list[Use]] = {}
        self.served: list[tuple[Use, Counter, Value | None, int]] = []  # by a counter, a distance and an offset
        self.has_calls = False
        self.exits = 0

    def run(self) -> None:
        self._find_uses()
        leaving = self.induction.preheader.instrs.pop()
        families = sorted(self.families.values(), key=lambda uses: -self._gain(uses))
        may_free = 1.0 if len(families) <= 2 and any(not counter.is_needed for counter in self.counters) else 0.0
        is_worth_freeing = total_of([self._gain(uses) for uses in families]) + may_free > LEAST_GAIN
        limit = len(self.counters) + (1 if self.has_calls else MOST_NEW_COUNTERS)
        for uses in families:
            is_possible = len(self.counters) < limit and (
                not self.function.prefers_size or self._gain(uses) >= SMALL_GAIN
            )
            if is_possible and (self._gain(uses) > LEAST_GAIN or (may_free and is_worth_freeing)):
                self._serve(uses)
            else:
                for use in uses:
                    self._keep_sources(use.value)
        for test in self.tests:
            self._hand_over(test)
        self.induction.preheader.instrs.append(leaving)
        self._rewrite_uses()
        if self.function.bindings is not None:
            from backsaw.optimize.counter_terms import describe_by_counters

            describe_by_counters(self.induction, self.function.bindings.resolver)

    def _find_uses(self) -> None:
        forms = self.induction.forms
        inside: dict[Value, int] = {}
        for block in self.loop.blocks:
            for successor in block.successors:
                self.exits += not self.loop.contains(successor)
            for instr in block.instrs:
                self.has_calls = self.has_calls or instr.op.flags & CALLS != 0
                for index, arg in enumerate(instr.args):
                    form = forms.get(arg) if self.induction.may_have_form(arg) else None
                    if form is not None:
                        inside[arg] = inside.get(arg, 0) + 1
                        if not instr.defs or instr.defs[0] not in forms:
                            self._classify(Use(instr, index, form))
        for value in forms:
            if value.uses > inside.get(value, 0):
                self._keep_sources(value)

    def _classify(self, use: Use) -> None:
        form = use.form
        if self._is_end_test(use):
            self.tests.append(use)
            return
        for counter in self.counters:
            own = counter.form
            if own.stride == form.stride and own.factor is form.factor and own.terms == form.terms:  # noqa: SIM102
                if self._sources(use.value) == [counter]:
                    counter.is_needed = True
                    if use.is_address:
                        self.served.append((use, counter, None, form.offset - own.offset))
                    return
        self.families.setdefault((form.stride, form.factor), []).append(use)

    def _is_end_test(self, use: Use) -> bool:
        user, branch = use.user, self.induction.latch.instrs[-1]
        if (user.op is not G.EQ and user.op is not G.NE) or branch.op is not G.BRANCH or use.form.factor is not None:
            return False
        is_only_branched_on = branch.args[0] is user.result and user.result.uses == 1
        return is_only_branched_on and self.induction.is_invariant(user.args[1 - use.index])

    def _chain(self, value: Value) -> list[Instr]:
        """The instructions that derive a value, and the phis they start from."""
        assert value.definition is not None
        chain = [value.definition]
        for instr in chain:
            if instr.op is G.PHI:
                continue
            for arg in instr.args:
                if arg in self.induction.forms and arg.definition is not None and arg.definition not in chain:
                    chain.append(arg.definition)
        return chain

    def _sources(self, value: Value) -> list[Counter]:
        chain = self._chain(value)
        return [counter for counter in self.counters if counter.phi.definition in chain]

    def _keep_sources(self, value: Value) -> None:
        for counter in self._sources(value):
            counter.is_needed = True

    def _share(self, block: Block | None) -> float:
        assert block is not None
        return min(block.frequency / self.loop.header.frequency, 1.0)

    def _groups(self, uses: list[Use]) -> list[list[Use]]:
        """Uses that differ only by constants; the busiest first."""
        groups: list[list[Use]] = []
        for use in uses:
            group = next((group for group in groups[-16:] if group[0].form.terms == use.form.terms), None)
            if group is None:
                groups.append([use])
            else:
                group.append(use)
        return sorted(groups, key=lambda group: -total_of([self._share(use.block) for use in group]))

    def _leader(self, form: Affine) -> Counter | None:
        for counter in self.counters:
            if counter.is_needed and counter.form.stride == form.stride and counter.form.factor is form.factor:
                return counter
        return None

    def _is_indexed(self, group: list[Use], shift: int) -> bool:
        is_one_address = all(use.is_address and use.form.offset == group[0].form.offset for use in group)
        is_one_address = is_one_address or (self.addressing.is_compound and all(use.is_address for use in group))
        return is_one_address and self.addressing.has_index(shift) and not self._lacks_index(group)

    def _lacks_index(self, group: list[Use]) -> bool:
        for use in group:
            if use.is_address and (use.user.defs or use.user.args)[0].type in self.addressing.unindexed:
                return True
        return False

    def _gain(self, uses: list[Use]) -> float:
        """How many instructions a round saves if the family has its counter."""
        steps = [counter.step for counter in self.counters]
        spent: dict[Instr, float] = {}
        groups = self._groups(uses)
        for group in groups:
            for use in group:
                chain = [instr for instr in self._chain(use.value) if instr.op is not G.PHI and instr not in steps]
                if use.is_address and chain and chain[0].op is G.ADD and chain[0].args[1].kind == CONSTANT:
                    chain = chain[1:]
                elif chain and chain[0].op is G.ADD and self._is_indexed(group, 0):
                    scaled = len(chain) > 1 and chain[1].op is G.SHL
                    chain = chain[2 if scaled and self._is_indexed(group, chain[1].args[1].number) else 1 :]
                for instr in chain:
                    spent[instr] = self._share(instr.block)
        is_led = self._leader(uses[0].form) is not None
        is_absorbed = self.addressing.can_step() and groups[0][0].is_address and uses[0].form.factor is None
        is_absorbed = is_absorbed and self._share(groups[0][0].block) > EVERY_ROUND
        cost = 0.0 if is_led else ABSORBED_STEP if is_absorbed else 1.0
        for group in groups[0 if is_led else 1 :]:
            share = 0.0 if self._is_indexed(group, 0) else max([self._share(use.block) for use in group])
            cost += share * (ABSORBED_STEP if self._lacks_index(group) else 1.0)
        for group in groups:
            cost += total_of([self._share(use.block) for use in group[1:] if not use.is_address])
        return total_of(list(spent.values())) - cost

    def _stand_for(self, value: Value, rule: str) -> None:
        """What is built next computes this value."""
        assert value.definition is not None
        self.b.origin, self.b.rule = derived_from(value.definition.origin), rule

    def _new_counter(self, form: Affine) -> Counter:
        b, induction = self.b, self.induction
        first = form.start(b)
        amount = b.constant(b.word, form.stride) if form.factor is None else b.mul(form.factor, form.stride)
        current, following = self.function.new_value(b.word), self.function.new_value(b.word)
        phi = b.make(G.PHI, [current], [first, following] if induction.entry == 0 else [following, first])
        phi.block = self.loop.header
        self.loop.header.instrs.insert(0, phi)
        step = b.make(G.ADD, [following], [current, amount])
        step.block = induction.latch
        induction.latch.instrs.insert(len(induction.latch.instrs) - 1, step)
        self.counters.append(Counter(current, step, form))
        self.counters[-1].is_needed = True
        return self.counters[-1]

    def _serve(self, uses: list[Use]) -> None:
        self.function.has_use_counts = False
        groups = self._groups(uses)
        self._stand_for(groups[0][0].value, "counter of its own")
        leader = self._leader(uses[0].form) or self._new_counter(groups[0][0].form)
        for group in groups:
            self._stand_for(group[0].value, "distance from the counter")
            counter = self._new_counter(group[0].form) if self._steps_alone(group, leader) else leader
            apart = group[0].form.plus(counter.form, -1)
            distance = apart.start(self.b) if apart is not None and apart.terms else None
            for use in group:
                if apart is None:
                    self._keep_sources(use.value)
                else:
                    offset = use.form.offset - (counter if distance is None else group[0]).form.offset
                    self.served.append((use, counter, distance, offset))

    def _steps_alone(self, group: list[Use], leader: Counter) -> bool:
        """Vectors side by side would need a sum in each round, while a step of their own costs nothing."""
        if not self.addressing.can_step() or self._is_indexed(group, 0) or len(self.counters) > 2 * MOST_NEW_COUNTERS:
            return False
        is_wide = all(use.is_address and use.user.memory.size > 8 for use in group)
        return (is_wide or self._lacks_index(group)) and group[0].form.terms != leader.form.terms

    def _hand_over(self, test: Use) -> None:
        """The test becomes one of another counter's next value."""
        if any(counter.is_needed for counter in self._sources(test.value)):
            return
        bound = test.user.args[1 - test.index]
        remaining = invariant(bound).plus(test.form, -1)  # zero in the last round
        if remaining is None:
            return
        self.b.origin, self.b.rule = test.user.origin, "last value of the counter"
        for counter in self.counters:
            ratio = counter.form.stride // test.form.stride
            if counter.is_needed and counter.form.factor is None and counter.form.stride % test.form.stride == 0:
                end = counter.form.plus(remaining, ratio)
                if end is not None and self._cannot_wrap(counter, ratio, remaining):
                    end.offset += counter.form.stride
                    self._retest(test, counter, end.start(self.b))
                    return
        if not bound.equals(0):
            remaining.offset -= remaining.stride
            self._stand_for(test.value, "count down to zero")
            self._retest(test, self._new_counter(remaining), self.b.constant(self.b.word, 0))

    def _cannot_wrap(self, counter: Counter, ratio: int, remaining: Affine) -> bool:
        """Whether multiplying both sides of the test makes no unequal values equal."""
        if abs(ratio) == 1:
            return True
        if not self.induction.multiplies or abs(counter.form.stride) > PAGE:
            return False
        widths = [term.signed_bits + abs(coefficient).bit_length() for term, coefficient in remaining.terms.items()]
        if self.b.word.bits == 64 and max(widths + [abs(remaining.offset).bit_length()]) <= 40:
            return True
        # Otherwise the loop would have to walk over every page of the address space.
        latch = self.induction.latch
        walks = any(use.is_address and by is counter and use.block.dominates(latch) for use, by, _, _ in self.served)
        return walks and self.exits == 1 and not self.has_calls

    def _retest(self, test: Use, counter: Counter, end: Value) -> None:
        latch, user = self.induction.latch, test.user
        self.function.has_use_counts = False
        user.args = [counter.step.result, end]
        assert user.block is not None
        user.block.instrs.remove(user)
        user.block = latch
        latch.instrs.insert(len(latch.instrs) - 1, user)

    def _rewrite_uses(self) -> None:
        latch = self.induction.latch
        last = latch.instrs[-1]
        test = last.args[0].definition if last.op is G.BRANCH else None
        if test is not None and test.block is latch and test.op.flags & COMPARES and test.result.uses == 1:
            latch.instrs.remove(test)
            latch.instrs.insert(len(latch.instrs) - 1, test)
        for use, _, _, _ in self.served:
            use.user.args[use.index] = self.b.constant(self.b.word, 0)
        for counter in self.counters:
            self._delay(counter.step)
        if not self.served:
            return
        self.function.has_use_counts = False
        for block in self.loop.blocks:
            for position, instr in enumerate(block.instrs):
                instr.position = position
        b = self.b
        additions: dict[Instr, list[Instr]] = {}
        for use, counter, distance, offset in self.served:
            before = use.block.instrs[-1] if use.user.op is G.PHI else use.user
            step = counter.step
            assert step.block is not None and before.block is not None
            is_stepped = (
                step.position < before.position if step.block is before.block else step.block.dominates(before.block)
            )
            value = counter.phi
            if is_stepped and counter.form.factor is None:
                value, offset = step.result, offset - counter.form.stride
            b.block = before.block
            self._stand_for(use.value, "offset from the counter")
            instrs, b.block.instrs = b.block.instrs, additions.setdefault(before, [])
            if distance is not None:
                value = b.build(G.ADD, b.word, [value, distance])
            use.user.args[use.index] = b.build(G.ADD, b.word, [value, b.constant(b.word, offset)]) if offset else value
            b.block.instrs = instrs
        for block in {before.block: None for before in additions if before.block is not None}:
            block.instrs = [made for instr in block.instrs for made in additions.get(instr, []) + [instr]]

    def _delay(self, step: Instr) -> None:
        """Moves a step down its block, to just before what needs it."""
        assert step.block is not None
        instrs = step.block.instrs
        at = instrs.index(step)
        waiting = [step]  # with what derives from it and may be dead by now
        values = [step.result]
        kept: list[Instr] = []
        end = at + 1
        while end < len(instrs) - 1 and not instrs[end].op.flags & CALLS and instrs[end].op is not G.COPY:
            instr = instrs[end]
            if not any(arg in values for arg in instr.args):
                kept.append(instr)
            elif instr.defs and instr.result in self.induction.forms:
                waiting.append(instr)
                values.append(instr.result)
            else:
                break
            end += 1
        instrs[at:end] = kept + waiting
