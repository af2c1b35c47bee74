"""Cancelling, restarting and choosing folders, in Chromium."""

import pytest

from bids_app.gui.launcher import command_text
from tests.gui.driving import Server, Tab, gone, until
from tests.workflows.commands import only, simulate, write_series


def start(tab):
    tab.go("Run")
    tab.press("Run")


def cancel(tab, server):
    running = server.children()
    tab.press("Cancel")
    tab.page.get_by_text("The run was cancelled").wait_for()
    assert running and until(lambda: gone(running))


def test_a_run_is_cancelled_at_each_stage_and_then_finished(tab, server, home):
    """Each stage is stopped where it stands, so that the next cannot begin before the click."""
    simulate(home / "fmriprep", "--participants", 12, "--volumes", 160, "--voxel-size", 8)
    server.fill(input_dir=home / "fmriprep", nprocs=1, repeats=1, method="sr")
    out = home / "fmriprep-results"
    stages = {
        "starting": server.children,
        "extracting": lambda: list(out.glob("sub-*/func/*_timeseries.tsv")),
        "classifying": lambda: "Networks and classification" in server.ask("/view/run")[1],
        "drawing": lambda: list(out.glob("group/*/provenance.json")),
    }
    for stage, has_begun in stages.items():
        tab.go("Run")
        tab.page.get_by_role("button", name="Run").click()
        until(has_begun, pause=0.01)
        until(server.children)[0].suspend()
        cancel(tab, server)
        tab.go("Results")
        assert "Finished" not in tab.text()
        assert ("Cut off before its report" in tab.text()) == (stage == "drawing")
    tab.press("Draw the report")
    tab.page.get_by_text("Finished on").wait_for()
    assert tab.report().locator("figure svg").count()


def test_a_restart_keeps_the_choices_the_results_and_their_names(browser, home):
    write_series(home / "series")
    with Server(home) as server, Tab(browser, server.address) as tab:
        server.fill(input_dir=home / "series", output_dir=home / "far" / "away", repeats=1)
        tab.go("Labels")
        tab.type("Name for patient", "ill, so far")
        tab.choose("Include only: add a condition", "include age")
        tab.type("Limit", 200)
        tab.go("Check")
        command = tab.text("#command")
        tab.run()
        tab.type("Your name for it", "My first try")
    with Server(home) as server, Tab(browser, server.address) as tab:
        tab.go("Check")
        assert tab.text("#command") == command and "age<200" in command
        tab.press("Start a new study")
        tab.page.get_by_text("This is a new study").wait_for()
        assert tab.field("Folder of scans").input_value() == ""
        tab.go("Results")
        assert tab.text("h1") == "My first try"


def test_a_run_that_ends_leads_to_its_own_result_whatever_is_on_view(tab, server, home):
    server.fill(input_dir=write_series(home / "series"), repeats=1, no_reports="on")
    start(tab)
    tab.page.wait_for_selector("#answer")
    server.fill(output_dir=home / "second", target="sex")
    tab.go("Labels")
    tab.choose("Group to detect", "F")
    server.do("run")
    tab.go("Results")
    with tab.page.expect_navigation():
        tab.field("Look in").fill(str(home / "series-results"))
        tab.field("Look in").press("Enter")
    until(lambda: "Finished" in server.ask("/view/run")[1])
    tab.page.evaluate("refresh()")
    assert "patient vs control" in tab.text("h1")
    tab.go("Run")
    with tab.page.expect_navigation():
        tab.page.get_by_role("link", name="See the results").click()
    assert "F vs M" in tab.text("h1") and only(home, "second/group/*").name in tab.text()


@pytest.fixture
def nested(home):
    for name in ("a/a/a", "a/b", "b", *(f"c/person{number}" for number in range(60))):
        (home / name).mkdir(parents=True)
    return home


def at(tab, folder):
    tab.page.wait_for_selector(f'.entries[data-folder="{folder}"]')


def test_a_double_click_opens_one_folder(tab, nested):
    tab.page.click("#field-input_dir button")
    tab.page.locator(".entries .folder").first.dblclick(delay=300)
    tab.press("Use this folder")
    tab.settle()
    assert tab.field("Folder of scans").input_value() == str(nested / "a")


def test_the_chooser_by_keyboard_alone(tab, nested):
    keys = tab.page.keyboard
    tab.page.focus("#field-input_dir button")
    for presses, folder, focused in (
        (["Enter"], nested, "a"),
        (["ArrowDown", "ArrowDown", "Enter"], nested / "c", "person0"),
        (["Backspace"], nested, "c"),
        (["a", "Enter"], nested / "a", "a"),
        (["Home", "Enter"], nested, "a"),
        (["End", "Enter"], nested / "c", "person0"),
    ):
        for key in presses:
            keys.press(key)
        at(tab, folder)
        assert tab.text(":focus") == focused
    for key in ("Tab", "Tab", "Enter"):
        keys.press(key)
    tab.settle()
    assert tab.field("Folder of scans").input_value() == str(nested / "c")
    assert tab.text(":focus") == "Browse…"


def test_the_chooser_fits_a_phone(tab, nested):
    (deep := nested.joinpath(*["a-folder-with-a-long-name"] * 9)).mkdir(parents=True)
    tab.page.set_viewport_size({"width": 375, "height": 667})
    for folder in (nested / "c", deep):
        tab.type("Folder of scans", folder)
        tab.page.click("#field-input_dir button")
        at(tab, folder)
        for name in ("Cancel", "Use this folder"):
            box = tab.page.get_by_role("button", name=name, exact=True).bounding_box()
            assert box["x"] >= 0 and box["x"] + box["width"] <= 375
            assert box["y"] + box["height"] <= 667
        tab.press("Cancel")


def test_the_command_of_a_container_names_the_container(monkeypatch, home):
    monkeypatch.setenv("FBNCLASS_IMAGE", "fbnclass")
    assert command_text(["a b"], [home]).startswith("docker exec ")
    monkeypatch.setenv("SINGULARITY_CONTAINER", "/images/f.sif")
    expected = f"singularity run --cleanenv --bind {home} /images/f.sif 'a b'"
    assert command_text(["a b"], [home]) == expected
