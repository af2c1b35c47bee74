"""The pages in headless Chromium, opened from a file as a user opens them."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from bids_app.cli import simulate
from bids_app.cli.main import main
from bids_app.report.group import group_report
from bids_app.report.participant import NetworkView, participant_report
from tests.report import studies

STUDIES = [studies.full, studies.whole, studies.regression, studies.awkward]
# Pairs of upright labels that overlap, and labels that leave their figure.
STRAY_LABELS = """() => [...document.querySelectorAll("figure svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].map((t) => [t, t.getBoundingClientRect()]);
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  const upright = labels.filter(([t]) => !/rotate\\((?!-?0[ )])/.test(t.getAttribute("transform")));
  return [
    ...labels.filter(([, a]) => shared(a, frame, "left", "right") < a.width - 1
                             || shared(a, frame, "top", "bottom") < a.height - 1),
    ...upright.filter(([t, a]) => upright.some(([u, b]) => t !== u
        && shared(a, b, "left", "right") > 1 && shared(a, b, "top", "bottom") > 5)),
  ].map(([t]) => `${svg.closest("figure").id}: ${t.textContent}`);
})"""

CUT_OFF = """() => [...document.querySelectorAll(".scroll, td, figure:not(.wide) .drawing")]
  .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.textContent)"""
SMALLEST_TYPE = """() => Math.min(...[...document.querySelectorAll("figure text")].map((text) => {
  const { a, b } = text.getScreenCTM();
  return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
}))"""


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. The test fails on any message, dialog or request for another resource."""
    page, path, faults = browser.new_page(offline=True), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    own = (path.as_uri(), "data:", "blob:")
    page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))

    def load(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield load
    page.close()
    assert not faults


def visible(page, section):
    return page.locator(f"#{section} .panel:visible .method b").all_text_contents()


def test_the_controls_work(visit):
    page = visit(studies.report(studies.full).html)
    assert visible(page, "predictions") == ["ensemble"]
    assert len(visible(page, "networks")) == 1
    for method in ("pc", "sr"):
        page.click(f"#features .switch [value={method}]")
        assert visible(page, "predictions") == visible(page, "networks") == [method]
    page.click("#networks .switch [value='']")
    assert visible(page, "features") == ["ensemble", "pc", "sr", "best"]

    cells = page.locator("#features_pc td:nth-child(6)")
    for sign in (-1, 1):
        page.click("#features_pc th:nth-child(6) button")
        values = [sign * float(value) for value in cells.all_text_contents()]
        assert len(values) > 2 and values == sorted(values)

    with page.expect_download() as saved:
        page.click("#networks_pc .save")
    assert saved.value.suggested_filename == "networks_pc.svg"
    assert ElementTree.parse(saved.value.path()).find(".//{*}image") is not None

    page.click("nav a[href='#methods']")
    page.wait_for_selector("nav a[href='#methods'][aria-current]")
    page.click(".select")
    assert page.evaluate("getSelection().toString()").startswith("Data and networks. Data")


@pytest.mark.parametrize("study", STUDIES)
def test_nothing_overlaps_or_is_cut_off(visit, study):
    page = visit(studies.report(study).html)
    page.evaluate("document.querySelector(`.switch [value='']`)?.click()")
    assert page.evaluate(STRAY_LABELS) == []
    assert page.evaluate(CUT_OFF) == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    assert not page.locator("nav").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 688


@pytest.mark.parametrize("method", ["best", "ensemble"])
def test_every_section_follows_the_switch_or_says_that_it_does_not_apply(visit, method):
    page = visit(studies.report(studies.full).html)
    page.click("#networks .switch [value=sr]")
    page.click(f"#predictions .switch [value={method}]")
    assert set(page.locator(".panel:visible .method b").all_text_contents()) == {method}
    assert page.locator("figure[id$=_sr]:visible").count() == 0
    assert page.is_visible(f"#roc_{method}")
    for section in ("quality", "networks", "features", "sensitivity"):
        assert f"Does not apply to {method}" in page.inner_text(f"#{section}")


def test_back_and_reload_keep_what_the_reader_chose(visit):
    page = visit(studies.report(studies.full).html)
    page.click("#features .switch [value=sr]")
    page.click("#list_scans summary")
    page.click("#scans th:last-child button")
    page.click("nav a[href='#networks']")
    page.wait_for_function("history.state?.method")
    for leave in (page.reload, lambda: (page.goto("data:,"), page.go_back())):
        leave()
        assert visible(page, "predictions") == ["sr"]
        assert page.is_visible("#scans") and not page.is_visible("#more_metrics")
        assert page.get_attribute("#scans th:last-child", "aria-sort") == "descending"


def test_on_a_phone_the_menu_is_always_a_tap_away(visit):
    expect = pytest.importorskip("playwright.sync_api").expect
    page = visit(studies.report(studies.full).html)
    assert not page.is_visible(".to-menu")
    page.set_viewport_size({"width": 390, "height": 800})
    page.click("nav a[href='#features']")
    expect(page.locator("nav")).not_to_be_in_viewport()
    expect(page.locator(".to-menu")).to_be_in_viewport()
    page.click(".to-menu")
    expect(page.locator("nav")).to_be_in_viewport()


def test_the_keyboard_alone_is_enough(visit):
    page = visit(studies.report(studies.full).html)

    def tab_to(selector):
        for _ in range(200):
            page.keyboard.press("Tab")
            if page.evaluate("(s) => document.activeElement.matches(s)", selector):
                assert (
                    page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
                )
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("nav a[href='#cohort']")
    page.keyboard.press("Enter")
    tab_to("#cohort summary")
    page.keyboard.press("Enter")
    assert page.is_visible("#scans")
    tab_to("#scans th button")
    page.keyboard.press("Enter")
    assert page.get_attribute("#scans th", "aria-sort") == "ascending"
    tab_to(".switch [value=sr]")
    page.keyboard.press("Space")
    assert visible(page, "features") == ["sr"]


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate("document.querySelector(`.switch [value='']`)?.click()")
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(SMALLEST_TYPE) >= 8.5


@pytest.mark.parametrize("study", STUDIES)
def test_on_a_phone_tables_are_whole_and_figures_legible(visit, study):
    assert_fits_a_phone(visit(studies.report(study).html))


def test_the_check_for_overlaps_finds_one(visit):
    texts = '<text y=20 transform="rotate(-0 0 20)">under</text><text x=8 y=22>over</text>'
    page = visit(f"<figure id=f><svg>{texts}</svg></figure>")
    assert page.evaluate(STRAY_LABELS) == ["f: under", "f: over"]


def test_names_come_out_as_text(visit):
    about = {"command": studies.SCRIPT, "notices": [studies.SCRIPT], "analysis": studies.SCRIPT}
    page = visit(group_report(studies.awkward(), about).html)
    assert page.locator("script").count() == 1
    for place in (
        "#classes_by_site svg",
        "#networks_logeuclid_class1 svg",
        "#by_site_logeuclid",
        "#features",
    ):
        shown = "".join(page.locator(place).text_content().split())  # long names are wrapped
        assert all(name.replace(" ", "") in shown for name in studies.AWKWARD), place


def test_a_participants_page(visit):
    run = studies.run(studies.SCRIPT, facts=dict.fromkeys(studies.AWKWARD, studies.SCRIPT))
    network = NetworkView("pc", "Pearson", np.eye(studies.COUNT), source=studies.CHINESE)
    page = visit(participant_report("01", [run], [network], studies.regions(), studies.ABOUT))
    assert page.locator("script").count() == 1
    assert all(name in page.inner_text("main") for name in studies.AWKWARD)
    assert page.evaluate(STRAY_LABELS) == []
    borders = page.locator(".borders").first
    borders.hover()
    assert borders.evaluate("image => getComputedStyle(image).opacity") == "0"
    assert_fits_a_phone(page)


def test_the_group_report_and_the_participants_pages_link_to_each_other(browser, tmp_path):
    data, out = tmp_path / "data", tmp_path / "my #1 results"
    simulate.main([str(data), "--participants", "7", "--sites", "1", "--voxel-size", "8"])
    (confounds,) = data.glob("sub-003/**/*confounds_timeseries.tsv")
    table = pd.read_csv(confounds, sep="\t")
    table.assign(framewise_displacement=0.9).to_csv(confounds, sep="\t", index=False, na_rep="n/a")
    assert main([str(data), str(out), "participant", "--nprocs", "1"]) == 0
    options = ["--folds", "2", "--repeats", "1", "--method", "pc", "--analysis-name", "first"]
    assert main([str(data), str(out), "group", "--nprocs", "1", *options]) == 0

    page, report = browser.new_page(offline=True), (out / "group/first/report.html").as_uri()
    page.goto(report)
    page.click("#exclusions a")
    assert page.inner_text("h1") == "sub-003"
    assert "Mean framewise displacement is 0.9 mm" in page.inner_text("#answer")
    assert page.is_visible("#series1") and page.is_visible("#atlas1")
    run = page.inner_text("#run1")
    assert "Mean coverage" in run and "limit 0.5 mm" in run and "Threshold, 0.5 mm" in run
    page.click("header a")
    assert page.url == report
    page.click("#cohort summary >> text=Scans analysed")
    page.click("#scans a >> text=sub-005")
    assert page.inner_text("h1") == "sub-005"
    assert "Mean framewise displacement" not in page.inner_text("#run1 .facts")
    assert main([str(data), str(out), "participant", "--nprocs", "1", "--reports-only"]) == 0
    page.reload()
    page.click("header a")
    assert page.url == report
    page.close()
