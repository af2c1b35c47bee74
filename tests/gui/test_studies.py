"""From an empty page to the report, in Chromium, as a user goes."""

import json
import os
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from bids_app.simulate.cohort import simulate_cohort
from tests.gui.driving import gone, until
from tests.workflows.commands import fbnclass, only, simulate, write_series

AWKWARD = "<img src><b>bold $(touch oops) 'a\" --tr"


def read(path):
    return pd.read_csv(path, sep="\t")


def test_fmriprep_images_to_the_report(tab, home):
    simulate(home / "fmriprep", "--participants", 12, "--volumes", 160, "--voxel-size", 8)
    tab.browse("input_dir", "fmriprep")
    assert all(x in tab.text("#found") for x in ("fMRIPrep", "People 12", "Regions 116"))
    tab.go("Labels")
    assert "sub-001 control" in tab.text("#table") and "12 of 12 people" in tab.text("#matched")
    tab.go("Analysis")
    tab.type("Repeats", 1)
    tab.go("Check")
    assert "of memory" in tab.text("#estimate") and not (home / "fmriprep-results").exists()
    tab.run()

    folder = only(home, "fmriprep-results/group/*")
    reported = json.loads((folder / "metrics.json").read_text())["reported"]
    score = read(folder / "metrics.tsv").set_index("method")["balanced_accuracy"][reported]
    assert f"Balanced accuracy {score:.1%}" in tab.text("#answer .tiles")
    report = tab.report()
    assert report.inner_text("h1") == tab.text("h1") and report.locator("figure svg").count()
    with report.expect_download():  # its own controls work
        report.locator("figure .save:visible").first.click()
    tab.go("Run")
    assert "Extracting each region's time series Done" in tab.text("#progress")


def test_the_toolboxs_layout_then_the_command_the_settings_and_a_prediction(tab, home, tmp_path):
    """The folder's name and a class would do harm as markup, or as shell."""
    cohort = simulate_cohort(18, regions=12, volumes=90)
    for row, series in enumerate(cohort.series):
        (folder := home / (AWKWARD if row < 14 else "new")).mkdir(exist_ok=True)
        np.savetxt(folder / f"s{row:02}.txt", series)
    labels = np.where(cohort.labels["group"] == "patient", 1, -1)
    np.savetxt(home / "label.txt", labels[:14], "%d")
    np.savetxt(home / "new-label.txt", labels[14:], "%d")
    tab.browse("input_dir", AWKWARD)
    assert "People 14 Scans 14 Regions 12" in tab.text("#found")
    tab.go("Labels")
    tab.browse("labels", "label.txt")
    tab.type("Name for 1", AWKWARD)
    assert f"-1 7 scans {AWKWARD} 7 scans" in tab.text("#matched")
    tab.go("Analysis")
    tab.tick("label:has(mark:text('Biased'))")
    tab.page.click("#other-methods summary")
    tab.tick("[name=method][value=sr]")
    tab.tick("[name=method][value=pc]")
    tab.page.click("#grids summary")
    tab.type("sr.lambda", "0.05 0.1")
    tab.go("Check")
    assert "biased" in tab.text("#summary")
    tab.press("Copy the command")
    tab.page.get_by_text("Copied").wait_for()
    command = tab.page.evaluate("navigator.clipboard.readText()")
    assert "--method sr --param sr.lambda=0.05,0.1" in command and "--cv loo" in command
    with tab.page.expect_download() as saved:
        tab.press("Save settings")
    saved.value.save_as(config := tmp_path / "saved.json")
    tab.run()
    assert "may be too high" in tab.text("#answer") and AWKWARD in tab.text("h1")
    assert AWKWARD in tab.report().inner_text("h1")

    out = home / f"{AWKWARD}-results"
    metrics = only(shutil.copytree(out, tmp_path / "kept"), "group/*/metrics.tsv").read_bytes()
    fbnclass(home / AWKWARD, tmp_path / "by-file", "group", "--config", config, "--no-reports")
    assert only(tmp_path, "by-file/group/*/metrics.tsv").read_bytes() == metrics
    shutil.rmtree(out)
    path = {"PATH": os.defpath}  # nothing is activated
    script = f"{command} --no-reports"
    subprocess.run(["sh", "-c", script], cwd=tmp_path, env=os.environ | path, check=True)
    assert only(out, "group/*/metrics.tsv").read_bytes() == metrics
    assert not list(tmp_path.rglob("oops"))

    tab.page.reload()
    tab.press("Apply to new scans")
    tab.page.get_by_text("Where are the new scans?").wait_for()
    tab.browse("input_dir", "new")
    tab.go("Labels")
    tab.browse("labels", "new-label.txt")
    tab.go("Check")
    assert shlex.split(tab.text("#command"))[-1] == str(only(out, "group/*/model-sr"))
    tab.run()
    predicted = read(only(out, "predict/*/predictions.tsv"))["predicted"].astype(str)
    rows = tab.page.locator("#answer tbody tr").all_inner_texts()
    assert len(rows) == 4
    assert all(f"\t{name}\t" in row for name, row in zip(predicted, rows, strict=True))
    assert tab.page.locator("#earlier li").count() == 2
    assert tab.text("#answer .tiles b") in tab.report().inner_text("#answer")

    tab.press("Back to the analysis")
    tab.page.locator("nav a", has_text="Analysis").wait_for()
    tab.go("Analysis")
    tab.tick("[value=recommended]")
    tab.go("Check")
    assert "--as-published" not in tab.text("#command")
    tab.page.set_input_files("[data-load]", config)
    tab.page.locator("#command", has_text="--as-published").wait_for()
    assert tab.page.text_content("#command") == command


def test_mistakes_are_shown_where_they_were_made_and_nothing_is_lost(tab, home):
    write_series(home / "series")
    (home / "empty").mkdir()
    (home / "wrong.csv").write_text("participant_id,group\nann,a\nbob,b\n")
    table = read(home / "series" / "participants.tsv")
    table.rename(columns={"group": "dx"}).to_excel(home / "right.xlsx", index=False)

    tab.browse("input_dir", "empty")
    assert "holds no scans" in tab.text("#field-input_dir #problem")
    tab.type("Folder of scans", home / "series")
    tab.go("Labels")
    tab.browse("labels", "wrong.csv")
    assert "No row" in tab.text("#field-id_column #problem") and "ann a" in tab.text("#table")
    tab.browse("labels", "right.xlsx")
    assert "Choose the column" in tab.text("#field-target #problem")
    tab.choose("What to predict", "dx")
    tab.tick("[name=covariates][value=age]")
    assert "18 of 18 people matched" in tab.text("#matched")

    tab.go("Analysis")
    tab.type("Folds", "five")
    assert "whole number" in tab.text("#field-folds #problem")
    tab.type("Folds", 50)  # only the run can tell that this is too many
    tab.field("Permutations").press_sequentially("12")
    tab.page.reload()  # before the field was left
    tab.go("Run")
    tab.press("Run")
    tab.page.locator("#field-folds #problem").wait_for()
    tab.go("Analysis")
    assert tab.page.locator("#field-folds #problem").is_visible()
    assert [tab.field(x).input_value() for x in ("Folds", "Permutations")] == ["50", "12"]
    tab.go("Labels")
    assert tab.page.is_checked("[name=covariates][value=age]")
    assert tab.field("What to predict").input_value() == "dx"


def test_the_example_runs_on_through_a_reload_and_a_closed_tab_until_cancelled(tab, server, home):
    tab.press("Try an example")
    assert "People 40" in tab.text("#found .tiles")
    server.fill(method="sgr", permutations=1000)  # hours
    tab.go("Run")
    tab.press("Run")
    tab.page.get_by_text("Networks and classification").first.wait_for()
    running = server.children()
    tab.page.reload()
    assert tab.text("h1") == "Running"
    tab.page.close()
    tab.open()
    assert tab.text("h1") == "Running" and running and not gone(running)
    tab.page.click("#log summary")
    assert "Found 40 scans" in tab.text("#log")

    tab.press("Cancel")
    tab.page.get_by_text("The run was cancelled").wait_for()
    until(lambda: gone(running))
    assert not list(home.glob("*-results/group/*/metrics.tsv"))
    tab.page.once("dialog", lambda question: question.accept())
    tab.press("Quit")
    assert "has stopped" in tab.text("body.closed") and server.process.wait(30) == 0


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_a_server_that_is_stopped_leaves_no_orphan(server, home, signal):
    server.fill(input_dir=write_series(home / "series"), method="sgr", permutations=10_000)
    server.do("run")
    until(lambda: "Networks and classification" in server.ask("/view/run")[1])
    running = server.children()
    assert running
    getattr(server.process, signal)()
    try:
        until(lambda: gone(running), seconds=20)
    finally:
        for process in running:
            gone([process]) or process.kill()


def test_sheets_on_the_same_people_are_asked_about(tab, home):
    table = read(write_series(home / "series") / "participants.tsv")
    with pd.ExcelWriter(home / "visits.xlsx") as book:
        table.to_excel(book, sheet_name="First visit", index=False)
        table[:12].to_excel(book, sheet_name="Second visit", index=False)
    tab.type("Folder of scans", home / "series")
    tab.go("Labels")
    tab.browse("labels", "visits.xlsx")
    assert "First visit, Second visit" in tab.text("#field-sheet #problem")
    tab.type("Sheets", "Second visit")
    assert "12 of 18 people matched" in tab.text("#matched")
