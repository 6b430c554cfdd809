"""Joins the values at the two ends of a phi or a copy into one web, the most frequent first, unless they overlap.

The copies and phi sources that remain become hints, which the allocator follows if it can.
"""

from __future__ import annotations

from backsaw.mir.code import VIRTUAL, Instr, Value
from backsaw.regalloc.intervals import DELETED, Link, Web, following, include, overlap
from backsaw.regalloc.liveness import Liveness, block_of


def coalesce(live: Liveness) -> None:
    links = _links(live)
    # After a second return from setjmp, a shared slot would hold a later value.
    if not live.function.frame.returns_twice:
        _join_all(live, links)
    for link in links:
        if live.web(link.result) is not live.web(link.arg):
            _add_link(live.web(link.result), link)
            _add_link(live.web(link.arg), link)
            live.has_links = True
    for copy in live.copies:
        if copy.op is not DELETED:
            _add_copy(live, copy, copy.args[0])
            _add_copy(live, copy, copy.result)


def _links(live: Liveness) -> list[Link]:
    links: list[Link] = []
    for phi in live.phis:
        block = block_of(phi)
        for index, arg in enumerate(phi.args):
            if arg.kind == VIRTUAL:
                source = block.predecessors[index]
                needs_own_block = len(source.successors) > 1
                weight = source.edge_frequency(block) * (2.0 if needs_own_block else 1.0)
                links.append(Link(phi.result, arg, block, index, weight))
    return links


def _join_all(live: Liveness, links: list[Link]) -> None:
    joined: list[Value] = []
    for copy in live.copies:
        if copy.result.kind == VIRTUAL and copy.args[0].kind == VIRTUAL:
            web = _join(live, copy.result, copy.args[0], joined)
            if web is not None:
                _bridge(web, copy)
    if links:
        for link in sorted(links, key=_rarity):
            _join(live, link.result, link.arg, joined)
    if joined:
        for value in joined + live.tied:
            live.web_of[value.number] = _survivor(live.web(value))


def _rarity(link: Link) -> float:
    return -link.weight


def _survivor(web: Web) -> Web:
    while web.absorbed_by is not None:
        web = web.absorbed_by
    return web


def _join(live: Liveness, first: Value, second: Value, joined: list[Value]) -> Web | None:
    kept, absorbed = _survivor(live.web(first)), _survivor(live.web(second))
    if kept is absorbed or kept.bank is not absorbed.bank or overlap(kept.listed(), absorbed.listed()):
        return None
    if _size(kept) < _size(absorbed):
        kept, absorbed = absorbed, kept
    include(kept.segments, absorbed.segments)
    kept.add_other_user(absorbed.definition)
    kept.add_other_user(absorbed.last_user)
    if absorbed.other_users is not None:
        for user in absorbed.other_users:
            kept.add_other_user(user)
    kept.use_count += absorbed.use_count
    kept.weight += absorbed.weight
    kept.allowed &= absorbed.allowed
    kept.is_global = kept.is_global or absorbed.is_global
    kept.is_rematerializable = False
    absorbed.absorbed_by = kept
    joined.append(absorbed.value)
    return kept


def _size(web: Web) -> int:
    """The larger absorbs the smaller, which keeps the work near linear."""
    return len(web.segments) + (0 if web.other_users is None else len(web.other_users) >> 3)


def _bridge(web: Web, copy: Instr) -> None:
    """The copy disappears, and the interval runs on through its place."""
    at = following(web.segments, copy.position)
    web.segments[at].end = web.segments.pop(at + 1).end
    copy.op = DELETED


def _add_link(web: Web, link: Link) -> None:
    if web.links is None:
        web.links = []
    web.links.append(link)


def _add_copy(live: Liveness, copy: Instr, end: Value) -> None:
    if end.kind == VIRTUAL:
        web = live.web(end)
        web.count(block_of(copy).frequency, -1)
        web.add_copy(copy)
