"""The form against the parser, with no server."""

import json
import shlex
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.cli.arguments import read_settings
from bids_app.cli.parser import build_parser
from bids_app.errors import UserError
from bids_app.gui import fields
from bids_app.gui.folders import Folders
from bids_app.gui.form import Form
from bids_app.gui.launcher import command_text
from bids_app.gui.problems import problem_from
from bids_app.gui.session import Session
from bids_app.gui.words import WORDING
from bids_app.networks.advice import WHEN_TO_USE
from bids_app.networks.catalogue import METHODS
from bids_app.outputs.files import json_bytes
from tests.gui.pages import finished, view
from tests.workflows.commands import QUICK, fbnclass, only, write_series
from tests.workflows.test_stored import FIRST, TREE

START = Form().changed({"input_dir": ["/scans"], "output_dir": ["/out"]})
TEXT = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1).map(str.strip)


@pytest.fixture
def session(home):
    session = Session(Folders([home]))
    session.change({"input_dir": [str(write_series(home / "series"))]})
    return session


def test_every_option_has_a_field_on_some_step(session):
    html = "".join(view(session, step) for step in ("data", "labels", "analysis"))
    session.change({"cv": ["test_set"]})
    html += view(session, "analysis")
    session.do_apply("")
    session.change({"input_dir": session.memory.forms[1]["input_dir"]})
    html += view(session, "data") + view(session, "check")
    # The protocol stands for the first. The second needs a model, and is tested with one.
    elsewhere = {*fields.WITHOUT_FIELD, "as_published", "reference"}
    options = build_parser().options
    assert [name for name in options.keys() - elsewhere if f'"field-{name}"' not in html] == []
    assert WORDING.keys() <= fields.FIELDS.keys() and WHEN_TO_USE.keys() <= METHODS.keys()


@given(st.lists(TEXT.filter(bool), min_size=1, max_size=3, unique=True))
def test_any_text_reaches_the_command_as_it_was_typed(texts):
    texts = [*texts, "--overwrite"]
    form = START.changed({"classes": texts, "id_column": texts[-1:], "site_column": texts[:1]})
    settings = form.settings()
    assert shlex.split(command_text(form.arguments, []))[1:] == form.arguments
    assert settings.labels.classes == tuple(texts) and not settings.running.overwrite
    assert (settings.labels.site_column, settings.labels.id_column) == (texts[0], texts[-1])


def test_saved_settings_load_as_they_were(session):
    typed = {
        "method": ["sr", "sgr"],
        "sr.lambda": ["0.01:0.03:0.01"],
        "select": ["lasso"],
        "param": ["lasso.alpha=0.05,0.1"],
        "band_pass": ["0", "0.1"],
        "participant_label": ["001\n 002\n"],
        "noise_snr": ["10 -5"],
        "regress": ["on"],
        "nprocs": ["1"],
    }
    session.change(typed)
    before = session.form().settings()
    saved = json_bytes(session.form().as_config()).decode()
    session.change({name: [] for name in typed} | {"folds": ["3"]})
    session.do_load(saved)
    after = session.form().settings()
    assert (after.options(), after.typed) == (before.options(), before.typed)
    assert after.selection.participants == ("001", "002") and after.analysis.noise_snr == (10, -5)
    with pytest.raises(UserError, match="That file is not valid JSON"):
        session.do_load("participant_id,group")
    assert session.form().settings().options() == before.options()


def test_an_earlier_analysis_fills_the_form_and_a_damaged_one_hides_no_other(session, home):
    options = [*QUICK, "--covariates", "age", "--method", "pc"]
    fbnclass(home / "series", home / "series-results", "group", *options)
    folder = only(home, "series-results/group/*")
    (damaged := folder.with_name("damaged")).mkdir()
    (damaged / "provenance.json").write_text("{}")
    html = view(session, "results")
    assert "cannot be read" in html and "Balanced accuracy" in html
    session.do_reuse(str(folder))
    fbnclass(*session.form().arguments, "--no-reports", "--analysis-name", "again")
    again = folder.with_name("again")
    assert (again / "metrics.tsv").read_bytes() == (folder / "metrics.tsv").read_bytes()
    assert json.loads((again / "settings.json").read_text())["covariates"] == ["age"]


def test_an_analysis_of_version_0_1_opens_and_keeps_its_own_defaults(session, home):
    out = shutil.copytree(TREE / "out", home / "old")
    session.change({"output_dir": [str(out)]})
    html = view(session, "results")
    assert "Apply to new scans" in html and "cannot be read" not in html
    session.do_reuse(str(out / "group" / "first"))
    saved = read_settings(["in", "out", "group", "--config", str(FIRST / "settings.json")])
    assert session.form().settings().options() == saved.options()


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"repeats": "0"}, "repeats"),
        ({"fd_thresh": "0,5"}, "fd_thresh"),
        ({"band_pass": "0.1"}, "band_pass"),
        ({"dummy_scans": "few"}, "dummy_scans"),
        ({"fd_thresh": "-1", "repeats": "2"}, "fd_thresh"),
        ({"method": "sr", "sr.lambda": "7"}, "sr.lambda"),
        ({"method": "sr", "sr.lambda": "some"}, "sr.lambda"),
        ({"method": "sr", "sr.lambda": "0.01:0.01:0.1"}, "sr.lambda"),
        ({"param": "forest.trees=5"}, "param"),
        ({"analysis_name": "a/b"}, "analysis_name"),
        ({"cv": "site", "harmonize": "combat"}, "harmonize"),
    ],
)
def test_an_error_finds_its_field(typed, field):
    form = START.changed({name: [text] for name, text in typed.items()})
    with pytest.raises(UserError) as caught:
        form.settings()
    problem = problem_from(caught.value, form)
    assert problem.field == field and " --" not in f" {problem.text}"


def test_the_words_of_an_error_do_not_choose_its_field():
    form = START.changed({"folds": ["3"], "target": ["dx"]})
    assert problem_from(UserError("--folds and 'dx'", option="cv"), form).field == "cv"
    assert problem_from(UserError("--folds and 'dx'"), form).field is None


def test_a_dry_run_sends_its_forecast_and_its_error_as_data(session):
    job = finished(session.check())
    assert job.state == "done" and job.result is None
    assert len(job.noted("estimate")) == 1 and len(job.noted("cohort")[0].people) == 18
    assert all(job.log.count(note.text) == 1 for note in job.notes)
    assert "<td>sub-001</td>" in view(session, "check")
    session.change({"target": ["dx"]})
    error = finished(session.check()).error
    assert (error.kind, error.option, error.column) == ("no_column", "target", "dx")


def test_a_run_that_reuses_an_older_analysis_leads_to_that_one(session, home):
    session.change({"method": ["pc"], "repeats": ["1"], "no_reports": ["on"]})
    folders = []
    for folds in ("2", "3", "2"):
        session.change({"folds": [folds]})
        session.do_run("")
        folders.append(finished(session.job).result)
    assert folders[0] == folders[2] != folders[1]
    assert set(folders) == set(home.glob("series-results/group/*"))


def test_a_folder_of_several_denoisings_asks_which(session, home):
    for path in list((home / "series").glob("*.txt")):
        for feature in ("plain", "gsr"):
            shutil.copy(path, path.with_name(f"{path.stem}_feature-{feature}_timeseries.tsv"))
        path.unlink()
    session.change({"input_dir": [str((home / "series").rename(home / "features"))]})
    page = view(session, "data")
    assert 'name="denoise" value="plain"' in page and "filter" not in page.partition("<details")[0]
    session.change({"denoise": ["gsr", "plain"]})
    assert "What was found" in view(session, "data")
    assert session.form().settings().signal.denoisings == ("gsr", "plain")


def test_results_go_beside_the_scans_until_a_folder_is_chosen(tmp_path):
    for name in ("data", "out"):
        (tmp_path / name).mkdir()
    session = Session(Folders([tmp_path / "data", tmp_path / "out"]))
    for scans, results in (("data/a", "data/a-results"), ("data", "out/data-results")):
        session.change({"input_dir": [str(tmp_path / scans)]})
        assert session.form()["output_dir"] == [str(tmp_path / results)]
    session.change({"output_dir": [str(tmp_path / "out")]})
    session.change({"input_dir": [str(tmp_path / "data/b")]})
    assert session.form()["output_dir"] == [str(tmp_path / "out")]
