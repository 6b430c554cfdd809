"""The page of `backsaw audit`, in Chromium at 1280 pixels."""

import re
import subprocess
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from backsaw import __version__
from backsaw.prover import glossary, matrix
from backsaw.prover.audit import Compiler, Finding, audit
from backsaw.prover.report import as_html
from tests.harness.pages import chromium, is_in_view, tab

HOSTILE = "</pre><img src=x onerror=alert(1)>$rows"


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """One row is audited. The others, which fill the screen, are made up."""
    operations = (*matrix.EXCHANGES, "add", "sub", "and", "or", "xor", "load")
    others = [cell for operation in operations for cell in matrix.cells(operation, (8, 16, 32, 64))]
    findings = [Finding(cell, None, HOSTILE, "", "") for cell in others]
    findings += audit("llc-22", "powerpc", operations=["umax"], widths=[8])
    compiler = Compiler.from_command("llc-22", "powerpc", None)
    (path := tmp_path_factory.mktemp("report") / "report.html").write_text(as_html(findings, compiler))
    with chromium() as browser, tab(browser) as (page, surprises):
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        yield page, path.as_uri()
        assert surprises == []


def chosen(page):
    return page.locator("main a[aria-current]")


def test_the_next_refuted_cell_comes_into_view_under_its_headings(page):
    page.keyboard.press("n")
    assert chosen(page).get_attribute("title") == "umax i8 monotonic, dirty: refuted" and is_in_view(chosen(page))
    assert page.evaluate("document.querySelector('main').scrollTop") > 0
    assert all(is_in_view(page.get_by_text(heading, exact=True)) for heading in ("i8", "i64", "umax"))
    page.click("#next")
    assert page.inner_text("#status") == "Refuted cell 2 of 14"
    page.keyboard.type("pp")
    assert page.inner_text("#status") == "Refuted cell 14 of 14"


def test_the_button_copies_the_reproducer(page):
    page.locator("a.refuted").first.click()
    page.click("#copy")
    expect(page.locator("#status")).to_contain_text("Copied")
    expect(chosen(page)).to_be_focused()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == page.text_content("section.chosen pre:last-child") and "@umax_monotonic_i8_dirty" in copied
    version = page.inner_text("#version")
    assert re.search(r"22\.\d+\.\d+", version) and copied.startswith(f"# {version}\n")
    assert version in subprocess.run(["llc-22", "--version"], capture_output=True, text=True).stdout


def test_arrows_move_on_the_screen_and_the_focus_returns(page):
    page.keyboard.press("ArrowDown")
    start = chosen(page).bounding_box()
    for key, right, down in [("Right", 17, 0), ("Down", 17, 17), ("Left", 0, 17), ("Up", 0, 0), ("Up", 0, 0)]:
        page.keyboard.press(f"Arrow{key}")
        box = chosen(page).bounding_box()
        assert (box["x"] - start["x"], box["y"] - start["y"]) == (right, down)
    page.keyboard.press("Enter")
    expect(page.locator("#details")).to_be_focused()
    assert chosen(page).evaluate("(square) => getComputedStyle(square).boxShadow") != "none"
    page.keyboard.press("Escape")
    expect(chosen(page)).to_be_focused()
    page.keyboard.press("Escape")
    assert chosen(page).count() == 0 and page.is_visible("#terms")


def test_the_address_names_the_cell(page):
    first, second = page.locator("a.refuted").nth(0), page.locator("a.refuted").nth(1)
    first.click()
    second.click()
    page.go_back()
    expect(first).to_be_focused()
    page.reload()
    expect(first).to_be_focused()
    assert is_in_view(chosen(page)) and page.inner_text("section.chosen h2") == "umax i8 monotonic, dirty"


def test_terms_are_explained_and_users_text_stays_text(page):
    page.keyboard.press("n")
    text = page.inner_text("section.chosen")
    assert glossary.TERMS["Operands"]["dirty"] in text and re.search(r"read 1 .*\s+0x\w+\s+what memory holds", text)
    page.keyboard.press("Home")
    assert HOSTILE in page.inner_text("section.chosen") and page.locator("img").count() == 0


def test_every_operand_and_ordering_has_its_entry():
    cells = [cell for operation in matrix.OPERATIONS for cell in matrix.cells(operation, (8,))]
    words = {word for cell in cells for word in f"{cell.ordering} {cell.operand}".split()}
    assert words == glossary.TERMS["Operands"].keys() | glossary.TERMS["Orderings"].keys()


def test_the_version_of_other_compilers():
    ours = Compiler.from_command("backsaw llc", "mips", None)
    assert ours.version().startswith(f"backsaw {__version__}")
    assert "does not tell" in replace(ours, words=("false",)).version()
