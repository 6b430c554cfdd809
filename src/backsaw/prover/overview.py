"""The page of `verify`: a module's functions as a map and as a list, with the reasons for those not proved."""

from html import escape

from backsaw.prover import glossary
from backsaw.prover.pages import evidence, page
from backsaw.prover.results import Result
from backsaw.prover.totals import GRAVEST_FIRST, Group, by_reason, by_status, counted, share, time_taken, with_status

_MARKS = {"refuted": "X", "undecided": "?", "proved": ""}


def as_html(results: list[Result], spec: str, object: str, seconds: float, notes: list[str]) -> str:
    statuses, every = by_status(results), Group("", results)
    reasons = [group for status in GRAVEST_FIRST[:2] for group in by_reason(with_status(status, results).results)]
    reason_of = {id(result): number for number, group in enumerate(reasons) for result in group.results}
    listed = sorted(results, key=lambda result: (GRAVEST_FIRST.index(result.status), -result.instructions))
    proved = with_status("proved", results)
    return page(
        "overview",
        title=f"Proofs of {escape(object)}",
        spec=escape(spec),
        object=escape(object),
        time=time_taken(results, seconds),
        notes="".join(f"<p>Note: {escape(note)}</p>" for note in notes),
        bars=_bar("function", len(proved.results), len(results), {g.title: len(g.results) for g in statuses})
        + _bar("instruction", proved.instructions, every.instructions, {g.title: g.instructions for g in statuses}),
        statuses="".join(
            f'<button data-status="{group.title}" aria-pressed="false">{_mark(group.title)} '
            f"{len(group.results):,} {group.title}</button>"
            for group in statuses
        ),
        reasons="\n".join(_reason(number, group, every) for number, group in enumerate(reasons))
        or '<p class="note">Every function is proved.</p>',
        functions="\n".join(_row(result, reason_of.get(id(result), -1)) for result in listed),
    )


def _mark(status: str) -> str:
    return f'<i class="{status}" title="{status}">{_MARKS[status]}</i>'


def _bar(noun: str, proved: int, whole: int, amounts: dict[str, int]) -> str:
    parts = "".join(
        f'<span class="{status}" style="flex-grow: {amount}" title="{amount:,} {status}"></span>'
        for status, amount in reversed(amounts.items())
        if amount
    )
    caption = f"<b>{escape(share(proved, whole))}</b> of {counted(whole, noun)} proved"
    return f'<div><p>{caption}</p><div class="bar">{parts}</div></div>'


def _reason(number: int, group: Group, every: Group) -> str:
    part = escape(share(group.instructions, every.instructions))
    size = f'<span class="note" title="of all instructions">{part}</span>'
    return (
        f'<button data-reason="{number}" aria-pressed="false">{_mark(group.results[0].status)}'
        f"<span>{escape(group.title)}</span><b>{len(group.results):,}</b>{size}</button>"
    )


def _row(result: Result, reason: int) -> str:
    """Its details are a template, which costs the browser little until it is chosen."""
    name = escape(result.function)
    details = (
        f"<h2>{name}</h2><p><b>{result.status.capitalize()}</b>{escape(result.reason and ': ' + result.reason)}</p>"
        f'<p class="note">{counted(result.instructions, "instruction")}, {result.seconds:.2f} CPU seconds</p>'
    )
    return (
        f'<li role="option" data-status="{result.status}" data-reason="{reason}" data-size="{result.instructions}" '
        f'data-why="{escape(result.reason)}">{_mark(result.status)}<span>{name}</span>'
        f'<span class="note">{result.instructions:,}</span>'
        f"<template>{details}{evidence(result, glossary.meaning_of_value)}</template>"
    )
