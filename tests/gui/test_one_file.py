"""A whole cohort in one file, in Chromium."""

import pandas as pd

from tests.workflows.commands import fbnclass, result
from tests.workflows.test_cohort_file import SCORED, write_forms


def test_a_table_of_edges_is_chosen_and_its_order_is_asked_for(tab, server, home):
    write_forms(home, seed=1)
    tab.page.click("#field-input_dir button")
    tab.page.locator(".entries").get_by_role("button", name="edges.csv").click()
    tab.settle()
    assert "does not show their order" in tab.text("#format")
    tab.choose("Input format", "edges-by-row")
    assert all(text in tab.text("#found") for text in ("Networks", "People 18", "Regions 30"))
    tab.go("Labels")
    tab.press("Use labels.csv")
    assert "18 of 18 people" in tab.text("#matched")
    server.fill(repeats=1)
    tab.go("Check")
    tab.run()

    options = ("--labels", home / "labels.csv", "--repeats", 1, "--no-reports")
    fbnclass(home / "each", home / "out", "group", *options)
    in_page, expected = (result(home / name, "predictions") for name in ("edges-results", "out"))
    pd.testing.assert_frame_equal(in_page[SCORED], expected[SCORED])
