"""Fixtures for the tests of the reports."""

import pytest


@pytest.fixture
def page(opened):
    """Freshly loaded. The test's module gives `opened`: a tab, and the address of its report."""
    page, address = opened
    page.goto("about:blank")
    page.goto(address)
    return page
