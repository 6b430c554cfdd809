"""The pages that `explain` and `audit` write: as data, and in Chromium."""

import base64
import json
import re
import shutil
import zlib
from contextlib import contextmanager


def explained(html):
    """Each function's stages by name, as lists of whole rows."""
    data = json.loads(re.search(r'application/json">(.*)</script>', html)[1])
    return {each["name"]: _stages(each["packed"]) for each in data["functions"]}


def _stages(packed):
    stages, earlier = {}, []
    for stage in json.loads(zlib.decompress(base64.b64decode(packed)))["stages"]:
        rows = []
        for item in stage["rows"]:
            if isinstance(item, dict):
                rows.append({"text": "", "kind": "", "line": None, "values": [], "was": None} | item)
            else:
                links = {"parents": [], "folds": [], "mark": "", "rule": ""}
                rows += [earlier[was] | links | {"was": was} for was in range(item[0], sum(item))]
        stages[stage["name"]] = earlier = rows
    return stages


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


@contextmanager
def tab(browser):
    """It fails the test if a script fails, a dialog opens, or anything but a page is asked for."""
    page, surprises = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or surprises.append(request.url))
    yield page, surprises
    page.close()


def is_in_view(locator):
    """Whether all of it shows, with nothing in front."""
    return locator.evaluate(
        """(target) => {
          const box = target.getBoundingClientRect();
          const corners = [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]];
          return corners.every(([x, y]) => target.contains(document.elementFromPoint(x, y)));
        }"""
    )
