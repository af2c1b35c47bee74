import json
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest

from bids_app import __version__
from bids_app.cli.arguments import read_settings
from bids_app.cli.parser import build_parser
from bids_app.cli.resources import allowed_cpus, allowed_megabytes
from bids_app.errors import UsageError
from bids_app.outputs.files import json_bytes
from bids_app.workflows.settings import DEFAULTS, SCIENCE
from tests.workflows.commands import refusal


def settings(*options):
    return read_settings(["in", "out", "group", *map(str, options)])


def test_every_option_is_a_setting_and_every_setting_an_option():
    others = {"help", "version", "config", "skip_bids_validator"}
    assert build_parser().options.keys() - others == DEFAULTS.options([*SCIENCE, "running"]).keys()


def test_other_bids_apps_spellings():
    found = settings(
        "--participant_label", "a_b", "--n_cpus=3", "--mem_mb", 900, "--skip_bids_validator"
    )
    assert found.selection.participants == ("a_b",)
    assert (found.running.nprocs, found.running.mem_mb) == (3, 900)


def test_values_in_any_letter_case_and_classes_that_look_like_options():
    found = settings(
        "--atlas", "aal90", "--method", "SR", "--classes", "-1", "1", "--positive-class", "-1"
    )
    assert (found.regions.atlas, found.analysis.methods) == ("AAL90", ("sr",))
    assert (found.labels.classes, found.labels.positive_class) == (("-1", "1"), "-1")


@pytest.mark.parametrize("text", ["0.01:0.01:0.1", "0.02:0.01:0.1", "0.01:0.02:0.1", "50:10:120"])
def test_a_range_in_matlabs_order_is_refused(text):
    first, step, last = text.split(":")
    with pytest.raises(UsageError, match=f"write {first}:{last}:{step}"):
        settings("--method", "sr", "--param", f"sr.lambda={text}")


def test_a_range_of_values_ends_exactly():
    found = settings(
        "--method", "sgr", "--param", "sgr.lambda1=0.01:0.1:0.01", "--param", "svm.C=1,1e2"
    )
    assert found.analysis.params == {
        "sgr.lambda1": tuple(n / 100 for n in range(1, 11)),
        "svm.C": (1, 100),
    }


def test_the_recorded_command_can_be_pasted_into_a_shell():
    options = ["--classes", "a b", "$(reboot)", "it's"]
    assert shlex.split(settings(*options).command) == ["fbnclass", "in", "out", "group", *options]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--metod sr", "Did you mean --method?"),
        ("--method sgrr", "Did you mean 'sgr'?"),
        ("--method sr --param sr.lamda=0.1", "Did you mean 'sr.lambda'?"),
        ("--method sr --param sr.lambda=2", "at most 1"),
        ("--param sr.lambda=0.1", "does not use sr"),
        ("--param lasso.alpha=0.1 lasso.alpha=0.2", "twice"),
        *(
            (f"--param lasso.alpha{text}", "cannot be read")
            for text in ("", "=", "=a", "=1:0:1", "=0:1:0", "=0:1:1e-12", "=0:1", "=0:nan:1")
        ),
        ("--method pc,tangent", "not commas: --method pc tangent"),
        ("--participant-label 01, 02", "not commas: --participant-label 01"),
        ("--folds many", "--folds"),
        ("--nprocs 0", "at least 1"),
        ("--band-pass 0.1 0.01", "empty band"),
        ("--dummy-scans few", "'auto'"),
        ("--analysis-name ../up", "names a folder"),
        ("--no-reports --reports-only", "cannot go with"),
        ("--model somewhere", "go together"),
    ],
)
def test_a_slip_is_one_clear_message(options, words):
    assert words in refusal("in", "out", "group", *options.split(), code=64)


@pytest.mark.parametrize(
    ("options", "kind", "option"),
    [
        (["--folds", "required"], "bad_value", "folds"),
        (["--dummy-scans", "few"], "bad_value", "dummy_scans"),
        (["-w", ""], "bad_value", "work_dir"),
        (["--band-pass", "0.1"], "wrong_count", "band_pass"),
        (["--inner-cv", "lo"], None, "inner_cv"),
        (["--method", "pc,sr"], None, "method"),
        (["--param", "sr.lambda=some"], None, "param"),
    ],
)
def test_a_slip_names_its_option_as_data(options, kind, option):
    with pytest.raises(UsageError) as caught:
        settings(*options)
    assert (caught.value.kind, caught.value.option) == (kind, option)


def test_the_level_and_the_folders():
    assert "Did you mean 'group'?" in refusal("in", "out", "grup", code=17)
    assert "--model" in refusal("in", "out", "predict", code=64)
    assert "come before" in refusal("--participant-label", "01", "in", "out", "group", code=64)
    assert "OUTPUT_DIR" in refusal("in", "group", code=64)


@pytest.mark.parametrize("name", ["", "provenance.json"])
def test_another_part_of_an_analysis_as_config_leads_to_its_settings(tmp_path, name):
    (tmp_path / "settings.json").write_text("{}")
    message = refusal("in", "out", "group", "--config", tmp_path / name, code=64)
    assert f"Give --config {tmp_path / 'settings.json'}" in message


def test_saved_settings_come_back_with_what_was_typed(tmp_path):
    first = settings(
        *(
            "--method",
            "sr",
            "--param",
            "sr.lambda=0.1,0.2",
            "--band-pass",
            0,
            0.1,
            "--dummy-scans",
            3,
        ),
        *("--classes=-a", "--classes", "b=c,d", "--as-published", "--region-names", "names.txt"),
    )
    (path := tmp_path / "settings.json").write_bytes(json_bytes(first.as_config(first.options())))
    second = settings("--config", path)
    assert second.options() == first.options() and second.typed - {"config"} == first.typed
    assert second.complete and not first.complete
    assert settings("--config", path, "--dummy-scans", 5).signal == replace(
        first.signal, dummy_scans=5
    )


def test_a_config_file_written_by_hand(tmp_path):
    path = tmp_path / "mine.json"
    content = {
        "method": "sr",
        "--fd-thresh": 1,
        "participant_label": [1, "02"],
        "param": {"sr.lambda": "0.1:0.2:0.1"},
    }
    path.write_text(json.dumps(content), encoding="utf-8-sig")
    found = settings("--config", path)
    assert found.selection.participants == ("1", "02") and found.signal.fd_thresh == 1
    assert found.analysis.params == {"sr.lambda": (0.1, 0.2)} and not found.complete
    for text, words in (
        ("{", "not valid JSON"),
        ("[]", "an object"),
        ('{"fold": 3}', "--folds?"),
        ('{"folds": "x"}', str(path)),
    ):
        path.write_text(text)
        assert words in refusal("in", "out", "group", "--config", path, code=64)
    refusal("in", "out", "group", "--config", tmp_path / "absent", code=66)


def test_help_and_version_load_no_numerical_library():
    for option, words in (("--help", "--participant-label"), ("--version", __version__)):
        command = [sys.executable, "-X", "importtime", "-m", "bids_app", option]
        finished = subprocess.run(command, capture_output=True, text=True, check=True)
        assert words in finished.stdout
        assert "argparse" in finished.stderr and "numpy" not in finished.stderr


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 300 * 2**20}),
        ("0::/", {"memory.max": 300 * 2**20}),
        ("5:cpu:/x\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 300 * 2**20}),
    ],
)
def test_memory_is_the_tightest_of_cgroups_and_slurm(tmp_path, membership, limits):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert allowed_megabytes(tmp_path, {"SLURM_MEM_PER_NODE": "0"}) == 300
    assert allowed_megabytes(tmp_path, {"SLURM_MEM_PER_NODE": "200"}) == 200
    assert (
        allowed_megabytes(tmp_path, {"SLURM_MEM_PER_CPU": "50", "SLURM_CPUS_ON_NODE": "2"}) == 100
    )
    assert allowed_megabytes(tmp_path / "no-cgroups", {}) > 300


def test_cores_are_no_more_than_slurm_granted():
    assert allowed_cpus({"SLURM_CPUS_PER_TASK": "1"}) == 1
    assert allowed_cpus({"SLURM_CPUS_PER_TASK": "99999"}) == allowed_cpus({})
