"""The manual's code and commands work, its tables are current, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import fbnclass
import pandas as pd
import pytest

from bids_app import evaluation, networks
from bids_app.cli import main, simulate
from bids_app.cli.arguments import read_settings
from tests.conftest import ROOT
from tests.manual_tables import PART, refreshed

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGH = ROOT / "docs" / "walkthrough.md"


def blocks(page, language=r"\w*"):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [code for kind, code in found if re.fullmatch(language, kind)]


def commands(page):
    lines = "".join(blocks(page, "|sh|bash")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("fbnclass")]


def with_content(find):
    return pytest.mark.parametrize("page", [*filter(find, PAGES)], ids=lambda page: page.name)


def examples(page):
    """Python blocks, but for those that need a batch queue."""
    return [code for code in blocks(page, "python") if "dask_jobqueue" not in code]


@with_content(examples)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for program, *arguments in commands(page):
        if program == "fbnclass-simulate":  # it makes the folder that the examples read
            assert simulate.main(arguments) == 0
    names = {}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), names)
    assert len(names) > 1


def test_the_walkthrough_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs = {"fbnclass": main.main, "fbnclass-simulate": simulate.main}
    for program, *arguments in commands(WALKTHROUGH):
        assert programs[program](arguments) == 0, arguments
    first, again = (Path("results/group", name, "predictions.tsv") for name in ("first", "again"))
    assert first.read_text() == again.read_text()
    for name in "demographics", "flow", "subgroups", "edge_tests", "components", "network_tests":
        assert len(pd.read_table(f"study/group/main/{name}.tsv")) > 1, name
    assert "clinical+logeuclid" in Path("study/group/main/comparisons.tsv").read_text()
    assert set(pd.read_table("study/group/cpm/cpm_networks.tsv")["network"]) == {
        "positive",
        "negative",
    }
    assert list(pd.read_table("study/predict/away/metrics.tsv")["n"]) == [23, 23]
    (patient,) = pd.read_table("study/predict/patient/predictions.tsv").itertuples()
    assert patient.adapted and not patient.in_training and patient.true == "patient"
    assert "Probability of patient" in Path("study/predict/patient/sub-096.html").read_text()


def analyses(page):
    """Commands on the reader's own data. Those with a settings file or a synopsis are left out."""
    typed = [words[1:] for words in commands(page) if words[0] == "fbnclass"]
    return [words for words in typed if not {"--config", "[options]", "--help"} & set(words)]


@with_content(analyses)
def test_other_commands_are_accepted(page):
    for arguments in analyses(page):
        assert read_settings(arguments).level == arguments[2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@with_content(lambda page: PART.search(page.read_text()))
def test_generated_tables_are_current(page):
    assert page.read_text() == refreshed(page.read_text()), "python -m tests.manual_tables"


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE)
    public = {*fbnclass.__all__, *evaluation.__all__, *networks.__all__}
    assert public - {"METHODS", "__version__", "networks"} <= set(listed)
