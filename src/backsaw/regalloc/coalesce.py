"""Joins the values at the two ends of a phi or a copy into one web, the most frequent first, unless they overlap."""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Instr, Value
from backsaw.regalloc.liveness import Liveness
from backsaw.regalloc.ranges import Link, Web, following, include, overlap


def coalesce(live: Liveness) -> None:
    edges: list[tuple[Value, Link]] = []
    for phi in live.phis:
        block = phi.block
        assert block is not None
        for index, arg in enumerate(phi.args):
            if arg.kind == VIRTUAL:
                source = block.predecessors[index]
                needs_own_block = len(source.successors) > 1
                weight = source.edge_frequency(block) * (2 if needs_own_block else 1)
                edges.append((phi.result, Link(arg, source, block, True, weight)))
    # After a second return from setjmp, a shared slot would hold a later value.
    if not live.function.frame.returns_twice:
        for copy in live.copies:
            if _join(live, copy.result, copy.args[0]):
                _bridge(live.web(copy.result), copy)
        for result, link in sorted(edges, key=lambda edge: -edge[1].weight):
            _join(live, result, link.other)
    for result, link in edges:
        if live.web(result) is not live.web(link.other):
            _add_link(live.web(result), link)
            _add_link(live.web(link.other), Link(result, link.source, link.block, False, link.weight))
    live.webs = [web for web in live.webs if web.values]
    for web in live.webs:
        if len(web.values) > 1:
            web.uses = sorted([use for use in web.uses if use.instr.op is not G.PHI], key=lambda use: use.start)


def _join(live: Liveness, first: Value, second: Value) -> bool:
    kept, absorbed = live.web(first), live.web(second)
    if kept is absorbed or kept.bank is not absorbed.bank or overlap(kept.bounds, absorbed.bounds):
        return False
    if len(kept.bounds) < len(absorbed.bounds):
        kept, absorbed = absorbed, kept
    include(kept.bounds, absorbed.bounds)
    kept.uses.extend(absorbed.uses)
    kept.is_global = kept.is_global or absorbed.is_global
    for value in absorbed.values:
        live.web_of[value.number] = kept
    kept.values.extend(absorbed.values)
    absorbed.values.clear()
    return True


def _bridge(web: Web, copy: Instr) -> None:
    """The copy disappears along with the phis, and the range runs on through its place."""
    at = following(web.bounds, copy.position)
    del web.bounds[at : at + 2]
    copy.op = G.PHI


def _add_link(web: Web, link: Link) -> None:
    if web.links is None:
        web.links = []
    web.links.append(link)
