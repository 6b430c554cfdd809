"""The page of `backsaw verify`, in Chromium at 1280 pixels. Its results are made up."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from backsaw.prover.overview import as_html
from backsaw.prover.results import Counterexample, Line, Result
from tests.harness.pages import chromium, is_in_view, tab

HOSTILE = "\"'></template></pre><img src=x onerror=alert(1)>$bars #é"
EXAMPLE = Counterexample("values", {HOSTILE: 5}, 1, 2, HOSTILE)
RESULTS = [
    *(Result(f"good{n}", "proved", instructions=100 + 40 * n, code=[Line(0, "ret")]) for n in range(60)),
    *(Result(f"slow{n}", "undecided", f"no time: {n} s", instructions=900 + n) for n in range(3)),
    Result("odd", "undecided", HOSTILE, instructions=5000),
    Result(HOSTILE, "refuted", "it is wrong", counterexample=EXAMPLE, code=[Line(0, HOSTILE, True)], instructions=1),
]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("overview") / "report.html"
    path.write_text(as_html(RESULTS, HOSTILE, HOSTILE, 1, [HOSTILE]))
    with chromium() as browser, tab(browser) as (page, surprises):
        yield page, path.as_uri()
        assert surprises == []


def listed(page):
    return page.locator("#functions li:visible i + span").all_inner_texts()


def test_it_opens_at_the_refuted_function_and_users_text_stays_text(page):
    assert page.inner_text("#chosen h2") == HOSTILE and HOSTILE in page.inner_text("#chosen mark")
    assert HOSTILE in page.inner_text("#chosen .example") and page.locator("img").count() == 0
    assert is_in_view(page.locator("#map .refuted")) and page.inner_text("#bars b") == "92.3%"


def test_tiles_have_the_areas_of_their_functions_and_do_not_overlap(page):
    boxes = page.eval_on_selector_all("#map div", "(all) => all.map((tile) => tile.getBoundingClientRect())")[1:]
    sizes = page.eval_on_selector_all("#functions li", "(all) => all.map((row) => +row.dataset.size)")[1:]
    scales = [box["width"] * box["height"] / size for box, size in zip(boxes, sizes, strict=True)]
    assert max(scales) < 1.02 * min(scales)
    for a, b in combinations(boxes, 2):
        assert (
            max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"]) > -0.1
        )


def test_reasons_verdicts_and_the_search_filter(page):
    page.locator("#reasons button", has_text="no time").click()
    assert listed(page) == ["slow2", "slow1", "slow0"] and page.locator("#map div:not(.faded)").count() == 3
    page.click("button[data-status=undecided]")
    assert page.inner_text("#count") == "4 of 65 functions"
    page.keyboard.type("/TIME: 1")
    assert listed(page) == ["slow1"]
    page.keyboard.press("Enter")
    assert page.inner_text("#chosen h2") == "slow1"
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    assert len(listed(page)) == 65 and page.is_visible("#help")


def test_keys_and_the_address_choose_a_function(page):
    page.keyboard.press("End")
    assert page.inner_text("#chosen h2") == "good0" and is_in_view(page.locator("li[aria-selected=true]"))
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator("#details")).to_be_focused()
    assert page.inner_text("#status") == "Function 64 of 65"
    page.click("#map .refuted")
    page.locator("#map .undecided").first.click()
    page.go_back()
    expect(page.locator("#chosen h2")).to_have_text(HOSTILE)
    page.go_forward()
    page.reload()
    assert page.inner_text("#chosen h2") == "odd"
