"""Holds each request of a module against the table, and refuses it, warns of it or lets it pass."""

from __future__ import annotations

from typing import Final

from backsaw.ir.code import Body
from backsaw.ir.module import Global, Module
from backsaw.ir.parser import parse_body
from backsaw.ir.requests import ATTRIBUTE, CONVENTION, MODULE_FLAG, Requests, spelled
from backsaw.requests.core import CPU, FEATURE, PERSONALITY
from backsaw.requests.table import REFUSED, WARNED, Table

NOWHERE: Final = -1  # the position of what a flag asks for


def judge(module: Module, table: Table, kind: str, request: str, position: int, has_code: bool = True) -> None:
    row = table.find(kind, request.replace(" ", "_") if kind == MODULE_FLAG else request)
    if row is None:
        is_named = table.knows_name(kind, request)
        subject = request if is_named else request.partition("=")[0]
        module.report.warn(position, f"unknown {kind} {subject!a} is ignored; see `backsaw targets --requests`")
    elif row.verdict == REFUSED and has_code:
        raise module.error_at(position, row.complaint(f"the {kind} {request!a}"))
    elif row.verdict == WARNED and has_code:
        module.report.warn(position, row.complaint(f"the {kind} {request!a}"))


def judge_noted(module: Module, table: Table, requests: Requests) -> None:
    """What the parser noted in a body, or around the bodies."""
    for request, position in requests.items():
        judge(module, table, request[0], request[1], position)


def parse_and_judge(module: Module, table: Table, function: Global) -> Body:
    body = parse_body(module, function)
    judge_noted(module, table, body.requests)
    return body


def judge_global(module: Module, table: Table, source: Global, seen: set[tuple[int, bool]]) -> None:
    """Most globals share their attributes with another, which `seen` remembers."""
    has_code = source.defined and source.linkage != "available_externally"
    if has_code and source.convention:
        judge(module, table, CONVENTION, source.convention, source.position)
    if source.convention and source.linkage != "internal" and source.linkage != "private":
        row = table.find(CONVENTION, spelled(source.convention, "external"))
        if row is not None and row.verdict == WARNED:
            module.report.warn(source.position, f"a function with {source.convention} is external: {row.note}")
    if has_code and source.personality:
        judge(module, table, PERSONALITY, source.personality, source.position)
    key = (id(source.attributes), has_code)
    if key not in seen:
        seen.add(key)
        for name, value in source.attributes.items():
            judge(module, table, ATTRIBUTE, spelled(name, value), source.position, has_code)


def judge_processor(module: Module, table: Table, cpu: str, features: str, position: int) -> None:
    if table.covers(CPU):
        if cpu and table.find(CPU, cpu) is None:
            module.report.warn(position, f"unknown CPU {cpu!a}; `backsaw targets` lists the known ones")
        last = {change.lstrip("+-"): "-" if change.startswith("-") else "+" for change in features.split(",") if change}
        for name, sign in last.items():
            judge(module, table, FEATURE, sign + name.removeprefix("experimental-"), position)
