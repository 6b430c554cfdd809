"""What a module's summary says without parsing its bodies."""

import pytest

from backsaw.ir.parser import parse_module
from backsaw.ir.summary import Summary

CALLEE = 'define internal void @"f g"() {\n  ret void\n}\ndeclare void @use(ptr)\n'


def summarised(text):
    module = parse_module(text, "test.ll")
    return Summary(module), module.globals


def caller(body, kind=""):
    return f"define {kind} void @caller() {{\n  {body}\n  ret void\n}}\n"


@pytest.mark.parametrize(
    ("text", "is_taken"),
    [
        (caller('call void @"f g"()'), False),
        (caller('call void @use(ptr @"f g")'), True),
        (caller('call void @use(ptr @"f\\20g")'), True),
        ('@table = constant [1 x ptr] [ptr @"f g"]\n', True),
        ('@other = alias void (), ptr @"f g"\n', True),
    ],
)
def test_taken_addresses(text, is_taken):
    summary, names = summarised(CALLEE + text)
    assert summary.is_address_taken(names["f g"]) == is_taken


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (caller('tail call void @"f g"()'), False),
        (caller('musttail call void @"f g"()'), True),
        (caller("", "tailcc"), True),
        (caller("", "cc18"), True),
        (caller("", "cc 18"), True),
        (caller("", "fastcc"), False),
    ],
)
def test_certain_tail_calls(text, expected):
    assert summarised(CALLEE + text)[0].has_certain_tail_calls() == expected


@pytest.mark.parametrize(("template", "expected"), [("", False), ("nop", True)])
def test_only_a_template_with_text_needs_an_assembler(template, expected):
    assert summarised(caller(f'call void asm sideeffect "{template}", ""()'))[0].has_assembly() == expected


def test_a_look_at_the_caller_is_found_anywhere_in_its_function():
    def function(name, level, padding=""):
        return f"define ptr @{name}() {{\n{padding}  %a = call ptr @llvm.returnaddress(i32 {level})\n  ret ptr %a\n}}\n"

    text = function("before", 0) + function("looks", 1, "; padding\n" * 10_000) + function("after", 0)
    summary, names = summarised(text + "declare ptr @llvm.returnaddress(i32)\n")
    assert [summary.looks_at_caller(names[name]) for name in ["before", "looks", "after"]] == [False, True, False]
