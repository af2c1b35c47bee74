"""No detour changes the study."""

import random

import pandas as pd
import pytest

from bids_app.gui.folders import Folders
from bids_app.gui.session import Session
from bids_app.outputs.files import json_bytes
from tests.gui.pages import add_rule, post_groups, post_rule, text, view
from tests.workflows.commands import write_series

KINDS = ["ADHD, combined", "ADHD", "TD"]
ONE_OF = {
    "target": ["", "dx", "age", "sex"],
    "regress": ["", "on"],
    "as_published": ["", "on"],
    "learning_curve": ["", "on"],
    "cv": ["kfold", "loo", "site", "test_set"],
    "folds": ["", "3", "03"],
    "repeats": ["", "2"],
    "sr.lambda": ["", ".50 0.1", "0.1:0.3:0.1"],
    "site_column": ["", "band"],
}
SOME_OF = {
    "covariates": ["sex", "age", "dx"],
    "subgroups": ["sex", "band"],
    "clinical_predictors": ["age", "sex"],
    "match": ["site", "motion", "length", "age", "sex"],
    "method": ["logeuclid", "pc", "sr"],
    "atlas": ["AAL116", "AAL90"],
}


@pytest.fixture
def session(home):
    table = pd.read_csv(write_series(home / "series") / "participants.tsv", sep="\t")
    table = table.assign(dx=KINDS * 6, band=["<18", "<18", "18+"] * 6, sex=["F", "M"] * 9)
    table.to_csv(home / "right.csv", index=False)
    table.assign(dx=[1, 2] * 9).drop(columns="age").to_csv(home / "other.csv", index=False)
    (home / "wrong.csv").write_text("name,size\nann,1\nbob,2\n")
    session = Session(Folders([home]))
    session.change({"input_dir": [str(home / "series")], "labels": [str(home / "right.csv")]})
    return session


def set_one(session, draw):
    name = draw.choice(list(ONE_OF))
    before = session.choices[name]
    session.change({name: [draw.choice(ONE_OF[name])]})
    return lambda: session.change({name: before})


def toggle(session, draw):
    name = draw.choice(list(SOME_OF))
    before = {*session.choices[name]}

    def post(ticked):
        in_page_order = [value for value in [*SOME_OF[name], "dx"] if value in ticked]
        session.change({name: [*in_page_order, "none"] if name == "match" else in_page_order})

    post(before ^ {draw.choice(SOME_OF[name])})
    return lambda: post(before)


def browse(session, draw):
    name, other = draw.choice([("labels", "wrong.csv"), ("labels", "other.csv"), ("input_dir", "")])
    before = session.choices[name]
    session.change({name: [str(session.folders.roots[0] / other)]})
    session.preview(None)
    return lambda: session.change({name: before})


def edit_groups(session, draw):
    levels = session.preview(None)[0].levels
    groups = session.choices.groups_of_target
    row, positive = draw.choice(groups.rows(levels)), groups.positive_row(levels)
    part, new, old = draw.choice(
        [
            ("names", {row.value: draw.choice(["ill", "well, so far", ""])}, {row.value: row.name}),
            ("kept", {row.value: not row.is_kept}, {row.value: row.is_kept}),
            ("positive", row.value, positive.value if positive else ""),
        ]
    )
    post_groups(session, **{part: new})
    return lambda: post_groups(session, **{part: old})


def edit_rules(session, draw):
    name = draw.choice(["include", "test_set"])
    rules = session.choices.rules.get(name, [])
    if rules and (name == "test_set" or draw.random() < 0.7):
        place = draw.randrange(len(rules))
        part, new = draw.choice([("is_on", not rules[place].is_on), ("sign", "!="), ("limit", "9")])
        post_rule(session, name, place, **{part: new})
        return lambda: post_rule(session, name, place, **{part: getattr(rules[place], part)})
    column, values = draw.choice([("band", ["<18"]), ("dx", KINDS[:2]), ("age", [])])
    add_rule(session, name, column, values=values, limit="60")
    return lambda: session.do_remove_rule(f"{name} {len(rules)}")


def start_afresh(session, _):
    session.do_new_study("")
    return lambda: session.do_undo("")


def apply_a_model(session, _):
    session.do_apply("")
    session.change({"target": ["sex"]})
    return lambda: session.do_leave_model("")


@pytest.mark.parametrize("seed", range(4))
def test_an_edit_and_its_undoing_give_the_same_command_as_do_saving_and_a_restart(session, seed):
    draw = random.Random(seed)
    lasting = [set_one, set_one, toggle, toggle, edit_groups, edit_rules]
    commands = set()
    for _ in range(25):
        command = session.form().arguments
        commands.add(tuple(command))
        for edit in (draw.choice(lasting), draw.choice([browse, start_afresh, apply_a_model])):
            edit(session, draw)()
            assert session.form().arguments == command, edit.__name__
            assert not session.choices.are_for_other_scans
        assert Session(session.folders).form().arguments == command
        if not (session.problem() or session.gap()):
            saved = json_bytes(session.form().as_config()).decode()
            session.do_load(saved)
            assert session.form().arguments == command
            session.do_undo("")
        draw.choice(lasting)(session, draw)
    assert len(commands) > 10


def test_groups_with_commas_are_named_merged_and_included_as_they_were_picked(session):
    session.change({"target": ["dx"]})
    post_groups(session, names={"ADHD, combined": "ill, both ways"}, kept={"ADHD": False})
    add_rule(session, "include", "dx", values=["ADHD, combined", "TD"])
    add_rule(session, "include", "band", values=["<18", "18+"])
    classes = session.preview(None)[0].labels.table["target"].value_counts().to_dict()
    assert classes == {"ill, both ways": 6, "TD": 6}
    session.do_load(json_bytes(session.form().as_config()).decode())
    page = view(session, "labels")
    assert 'value="ill, both ways"' in page and 'name="values" value="&lt;18" checked' in page
    assert 'name="values" value="ADHD, combined" checked' in page
    assert 'name="keep" value="ADHD">' in page


def test_the_group_to_detect_follows_its_renaming(session):
    session.change({"target": ["sex"]})
    post_groups(session, positive="F")
    for name in ("women", "control", ""):
        post_groups(session, names={"F": name})
        assert session.preview(None)[0].labels.positive_class == (name or "F")


def test_each_table_keeps_its_own_group_to_detect(session, home):
    tables = {"right.csv": "ADHD", "other.csv": "1"}
    for table, value in tables.items():
        session.change({"labels": [str(home / table)], "target": ["dx"]})
        post_groups(session, positive=value)
    for table, value in tables.items():
        session.change({"labels": [str(home / table)]})
        assert session.form()["positive_class"] == [value]


def test_detecting_the_controls_is_questioned(session):
    assert "Ready to run" in text(session, "check")
    post_groups(session, positive="control")
    page = text(session, "check")
    assert "sounds like the controls" in page and "Ready to run" not in page


def test_a_covariate_that_becomes_the_target_rests_until_it_is_not(session):
    session.change({"covariates": ["sex", "age"], "target": ["age"], "regress": ["on"]})
    assert session.form()["covariates"] == ["sex"] and "18 of 18" in text(session, "labels")
    session.change({"target": []})
    assert session.form()["covariates"] == ["sex", "age"] and not session.form()["regress"]


def test_other_scans_do_not_take_on_a_study_unasked(session, home):
    add_rule(session, "include", "age", sign="<", limit="60")
    second = str(write_series(home / "second", seed=1))
    session.change({"input_dir": [second]})
    for step in ("data", "labels", "analysis", "check"):
        page = text(session, step)
        assert "right.csv" in page and "age is below 60" in page and "of their own" in page
        assert "matched" not in page
    assert session.do_run("") == "check" and session.job is None
    session.do_keep_choices("own")
    assert session.form().arguments[2:] == ["group", "--include", "age<60"]
    session.do_new_study(second)
    assert session.form().arguments == [second, f"{second}-results", "group"]


def test_a_condition_that_is_half_made_stops_the_run(session):
    session.preview(None)
    session.do_add_rule("include age")
    assert session.do_run("") == "check" and "Finish the condition on age" in text(session, "check")


def test_loaded_settings_bring_their_folders_or_say_that_they_have_none(session, home):
    session.change({"output_dir": [str(home / "elsewhere")]})
    saved, command = json_bytes(session.form().as_config()).decode(), session.form().arguments
    session.do_new_study(str(home))
    session.do_load(saved)
    assert session.form().arguments == command and str(home / "series") in text(session, "data")
    session.do_load('{"folds": 4}')
    assert session.form().arguments == [*command[:3], "--folds", "4"]
    assert "name no scans" in text(session, "data")


def test_the_check_states_the_study_and_gives_no_tick_to_a_few_people(session):
    session.change({"target": ["sex"], "covariates": ["age"], "cv": ["test_set"]})
    post_groups(session, names={"F": "women"}, positive="F")
    add_rule(session, "test_set", "dx", values=["TD"])
    page = text(session, "check")
    for said in (
        "Test set 6 of the 18 people: women (3 people) and M (3 people)",
        "The test set has only 3 people in its smallest group",
        "right.csv, matched by participant_id",
        "women (9 people) and M (9 people), by sex",
        "Covariates age",
        "Scores are matched on site, head motion and age",
        "Separate test set: those whose dx is TD",
    ):
        assert said in page
    assert "K-fold" not in page and "--" not in page

    table = pd.read_csv(session.choices.one("labels"))
    table[:8].to_csv(session.choices.one("labels"), index=False)
    session.change({"cv": ["kfold"], "covariates": [], "match": ["none"]})
    for step in ("labels", "check"):
        assert "Only 8 of 18" in text(session, step) and 'class="good"' not in view(session, step)


def test_damaged_memory_is_no_obstacle(session, home):
    (home / ".fbnclass-gui.json").write_text('{"forms": [{"level": 1}], "recent": 4}')
    assert not Session(session.folders).choices.values
