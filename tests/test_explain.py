"""`backsaw explain`, in Chromium."""

import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from backsaw.explain.page import explain as explain_module
from backsaw.ir.parser import parse_module
from tests.harness.build import BACKSAW
from tests.harness.passes import options_for
from tests.test_checkers import LOOP, crowded

HOSTILE = "</script><img src=x onerror=alert(1)>é$data"
MODULE = f"""target triple = "riscv32-linux-gnu"

; A comment before the first function.
define i64 @wide(i64 %a, i64 %b, ptr %p) {{
  %sum = add i64 %a, %b
  %address = getelementptr i8, ptr %p, i32 12
  %byte = load i8, ptr %address
  %unused = mul i8 %byte, 3
  store i8 %byte, ptr %p
  ret i64 %sum
}}

define void @"{HOSTILE}"() {{
  call void @"{HOSTILE}"() ; <b>bold</b>
  ret void
}}
{crowded()}
"""


def explain(*arguments, text=""):
    return subprocess.run([*BACKSAW[:-1], "explain", *arguments], input=text, capture_output=True, text=True)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    source = tmp_path_factory.mktemp("explain") / "<i>a b.ll"
    source.write_text(MODULE)
    assert explain(source).stderr == ""
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser, source.with_suffix(".html").as_uri()
        browser.close()


@pytest.fixture
def page(opened):
    """It fails the test if a script fails, a dialog opens, or anything but the page itself is asked for."""
    browser, address = opened
    page, surprises = browser.new_page(viewport={"width": 1600, "height": 900}), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == address or surprises.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert surprises == []


def rows(page, stage, kind=""):
    return page.locator(f'.stage[data-name="{stage}"] .row{kind}')


def choose(page, stage, text):
    rows(page, stage).filter(has_text=text).first.click(position={"x": 2, "y": 5})


def lit(page, stage):
    return [text.strip() for text in rows(page, stage, ".lit").all_text_contents()]


def test_an_ir_value_lights_what_it_became_and_names_the_rules(page):
    rows(page, "IR").filter(has_text="ret i64").locator(".value").click()
    assert lit(page, "IR") == ["%sum = add i64 %a, %b"]
    assert sorted(text.split()[0] for text in lit(page, "assembly")) == ["add", "add", "add", "sltu"]
    story = page.locator("#story").inner_text()
    assert "narrow" in story and "-> sltu" in story


def test_a_machine_instruction_lights_only_its_own_ancestors(page):
    choose(page, "assembly", "sltu")
    assert lit(page, "IR") == ["%sum = add i64 %a, %b"]
    assert [text.split()[2] for text in lit(page, "legalize")] == ["ult"]
    choose(page, "assembly", "12(")
    assert lit(page, "IR") == ["%address = getelementptr i8, ptr %p, i32 12", "%byte = load i8, ptr %address"]


def test_dead_code_is_said_to_be_removed(page):
    choose(page, "IR", "%unused")
    assert lit(page, "assembly") == [] and "removed" in page.locator("#story").inner_text()


def test_the_keyboard_and_closed_passes(page):
    choose(page, "IR", "%sum = ")
    page.keyboard.press("ArrowDown")
    page.get_by_role("button", name="translate").click()
    assert [text.split()[2] for text in lit(page, "translate")] == ["add"] and "12" in lit(page, "translate")[0]
    page.keyboard.press("Escape")
    assert page.locator(".lit").count() == 0


def test_the_graph_and_the_ranges(page):
    page.select_option("#functions", "f")
    assert page.locator("#graph .block").count() == rows(page, "assembly", ".label").count() >= 5
    assert page.locator("#graph .edge.back").count() >= 1
    spills = rows(page, "allocate").filter(has_text="SW").filter(has_text="#spill").count()
    assert page.locator("#ranges .spill").count() == spills > 0
    page.locator("#ranges .range", has_text="in #spill").first.click()
    assert lit(page, "IR") and page.locator("#graph .block.lit").count() >= 1


def test_users_text_stays_text(page):
    page.select_option("#functions", index=1)
    assert page.locator("#functions option").nth(1).text_content() == HOSTILE
    assert "<b>bold</b>" in rows(page, "IR").nth(1).text_content()
    assert page.locator("#file").text_content().endswith("<i>a b.ll")
    assert page.locator("img, i, .row b").count() == 0


def test_one_function_and_bad_input(tmp_path):
    assert explain("--function", "wide", text=MODULE).stdout.count('"stages":') == 1
    (output := tmp_path / "old.html").write_text("old")
    for text, flags, message in [
        (MODULE, ["--function=absent"], "no function named 'absent'"),
        ("nonsense", [], ":1:1:"),
    ]:
        done = explain(*flags, "-o", output, text=text)
        assert (done.returncode, output.read_text()) == (1, "old") and message in done.stderr


@pytest.mark.cases(choose=lambda machine, sweep: [""] * machine.main)
def test_every_target_can_be_explained(build, case):
    options = options_for(build.machine, f"-O{build.level}")
    html = explain_module(parse_module(LOOP, "loop.ll"), options, [], lambda done: None)
    [function] = json.loads(re.search(r'application/json">(.*)</script>', html)[1])["functions"]
    assert LOOP.splitlines().index("  %square = mul i32 %i, %n") - 2 in [
        row.get("line") for row in function["stages"][-1]["rows"]
    ]
    assert any(stage.get("ranges") for stage in function["stages"])
