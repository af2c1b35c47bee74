"""The package as pip installs it."""

import os
import subprocess

from tests.containers.results import NOT_SAVED, assert_same_predictions, generator, run
from tests.workflows.commands import only, result

# Makes its first two arguments read-only, for this process alone, and runs the rest.
READ_ONLY = (
    *("unshare", "--map-root-user", "--mount", "sh", "-ec"),
    'mount --bind -o ro "$0" "$0"; mount --bind -o ro "$1" "$1"; shift; exec "$@"',
)


def test_a_wheel_runs_the_demo(plain, demo):
    source = run(plain / "python", "-c", "import bids_app; print(bids_app.__file__)", cwd=demo)
    assert source.startswith(str(plain.parent))
    assert "Precentral" in only(demo / "out", "group/*/report.html").read_text() + str(
        result(demo / "out", "features").to_csv()
    )
    assert result(demo / "out", "metrics").set_index("method")["auc"]["sr"] > 0.5
    assert "Container" not in generator(demo / "out")


def test_a_wheel_holds_every_atlas_and_template(plain, built):
    packages = only(plain.parent, "lib/*/site-packages/bids_app").parent
    for name in run("git", "ls-files", "bids_app", cwd=built / "source").splitlines():
        assert (packages / name.removeprefix("bids_app/public/")).is_file(), name


def test_scheduler_without_dask_says_what_to_install(plain, demo):
    command = [plain / "fbnclass", "fmriprep", "none", "group", "--scheduler", "127.0.0.1:1"]
    refused = subprocess.run(command, cwd=demo, capture_output=True, text=True)
    assert refused.returncode == 64 and ".[dask]" in refused.stderr


def test_an_install_from_git_runs_the_demo_though_it_and_home_are_read_only(
    install, built, demo, tmp_path
):
    programs = install(f"git+{(built / 'source').as_uri()}")
    home = tmp_path / "home"
    home.mkdir()
    options = {"cwd": tmp_path, "env": {"HOME": str(home), "PATH": os.environ["PATH"]}}
    locked = (*READ_ONLY, programs.parent, home)
    run(*locked, programs / "fbnclass-simulate", "fmriprep", **options)
    log = run(*locked, programs / "fbnclass", "fmriprep", "out", "group", "--method=sr", **options)
    assert log.count(NOT_SAVED) == 1
    assert only(tmp_path / "out", "group/*/report.html")
    assert_same_predictions(tmp_path / "out", demo / "out")
