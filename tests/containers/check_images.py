"""Both images, run as a cluster would: no network, and nothing writable but the output."""

import os
import re
import shutil
import signal
import subprocess
import time

import pytest
import yaml

from bids_app import __version__
from tests.clusters.array_job import run_array
from tests.containers.results import NOT_SAVED, assert_same_predictions, generator, run
from tests.workflows.commands import only

# Where podman may not raise its limits, it must be given lower ones.
PODMAN = ("podman", "--runtime=runc", "run", "--ulimit=nofile=4096", "--ulimit=nproc=4096")
SEALED = (
    *("--rm", "--network=none", "--read-only", "--read-only-tmpfs=false"),
    *("--user=4321:4321", "--passwd=false"),  # as in Docker, the user has no name
)
APPTAINER = ("apptainer", "run", "--no-privs", "--cleanenv", "--containall", "--net")
ONE_SCAN = ("/in", "/out", "participant", "--participant-label=001", "--method=sr")


@pytest.fixture
def out(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    folder.chmod(0o777)
    return folder


@pytest.fixture
def docker(demo, out):
    def command(*options, source=demo / "fmriprep"):
        volumes = (f"--volume={source}:/in:ro", f"--volume={out}:/out")
        return *PODMAN, *SEALED, *volumes, *options, f"fbnclass:{__version__}"

    return command


@pytest.fixture
def singularity(built, demo, out, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    binds = f"--bind={demo / 'fmriprep'}:/in:ro,{out}:/out,{home}:{os.environ['HOME']}:ro"
    return lambda: (*APPTAINER, "--network=none", binds, built / "fbnclass.sif")


@pytest.mark.parametrize("kind", ["docker", "singularity"])
def test_both_levels_give_the_plain_installs_predictions(kind, request, demo, out):
    image = request.getfixturevalue(kind)()
    for level in ("participant", "group"):
        assert NOT_SAVED not in run(*image, "/in", "/out", level, "--method", "sr")
    assert len(list(out.glob("sub-*.html"))) == 40 and only(out, "group/*/report.html")
    assert_same_predictions(out, demo / "out")
    assert generator(out)["Version"] == __version__
    assert generator(out)["Container"] == {"Type": kind, "Tag": f"fbnclass:{__version__}"}


@pytest.mark.parametrize("kind", ["docker", "singularity"])
def test_a_one_scan_job_starts_at_once(kind, request, out):
    """The dataset is described just before the first scan is read."""
    image, started = request.getfixturevalue(kind)(), time.time()
    assert NOT_SAVED not in run(*image, *ONE_SCAN)
    files = ("dataset_description.json", "*/func/*timeseries.tsv", "*/func/*relmat.tsv", "*.html")
    seconds = {name: round(only(out, name).stat().st_mtime - started, 1) for name in files}
    print(f"Seconds from the launch of the container: {seconds}")
    assert seconds[files[0]] < 3


def test_no_path_compiles_anything(docker, built):
    script = f"--volume={built / 'source/tests/containers/exercise.sh'}:/exercise.sh:ro"
    assert NOT_SAVED not in run(*docker(script, "--entrypoint=/exercise.sh"), "/out")


def test_the_build_met_every_kernel(docker, built):
    saved = run(*docker("--entrypoint=find"), "/opt/fbnclass", "-name", "*.nbi")
    for path in (built / "source" / "bids_app").rglob("*.py"):
        for name in re.findall(r"@kernel\s+def (\w+)", path.read_text()):
            assert re.search(rf"/{path.stem}\.([\w.]+\.)?{name}-", saved), f"{path}: {name}"


@pytest.mark.parametrize("name", ["eyes/ECEO", "abide6/rois_aal"])
def test_real_series_compile_nothing(docker, real_data, name):
    archive, folder = name.split("/")
    log = run(
        *docker(source=real_data(archive) / folder), "/in", "/out", "participant", "--method=sr"
    )
    assert NOT_SAVED not in log


def test_a_cpu_without_avx_runs_it(docker, plain, tmp_path, out):
    """Nehalem, of 2008, is the oldest that NumPy supports."""
    source, options = tmp_path / "series", ("--roi-columns=1-24", "--folds=3", "--repeats=1")
    run(plain / "fbnclass-simulate", source, "--layout=timeseries", "--participants=16")
    analysis = ("group", *options, "--method=sr", "--param=sr.lambda=0.1,0.2")
    run(plain / "fbnclass", source, tmp_path / "plain", *analysis)

    def emulated(*more):
        qemu = f"--volume={shutil.which('qemu-x86_64-static')}:/qemu:ro"
        image = docker(qemu, "--entrypoint=sh", *more, source=source)
        python = ("/opt/fbnclass/bin/python", "-m", "bids_app")
        shell = ("-c", '/qemu -cpu Nehalem "$@"; exit', "sh")  # which reports a fatal signal
        return *image, *shell, *python, "/in", "/out", *analysis, "--overwrite"

    assert NOT_SAVED not in run(*emulated())
    assert_same_predictions(out, tmp_path / "plain")
    # The emulated CPU does lack what the usual code needs.
    forced = emulated("--env=NUMBA_CPU_NAME=x86-64-v3", "--env=NUMBA_CPU_FEATURES=")
    assert subprocess.run(forced, capture_output=True).returncode == 128 + signal.SIGILL


@pytest.mark.parametrize(
    ("limits", "expected"),
    [(["--cpus=1", "--memory=700m"], "1 700"), (["--cpuset-cpus=0", "--memory=2g"], "1 2048")],
)
def test_the_containers_limits_are_seen(docker, limits, expected):
    code = (
        "from bids_app.cli.resources import allowed_cpus, allowed_megabytes;"
        "print(allowed_cpus(), allowed_megabytes())"
    )
    assert run(*docker("--entrypoint=python", *limits), "-c", code).splitlines()[-1] == expected


def test_the_manuals_array_job(built, demo, out, tmp_path):
    runner = 'exec apptainer run --no-privs --net --network=none "${@:2}"'
    run_array(tmp_path, runner, built / "fbnclass.sif", demo / "fmriprep", out, tasks=3)
    assert generator(out)["Container"]["Type"] == "singularity"


def test_circlecis_run_of_the_image(built, tmp_path):
    config = yaml.safe_load((built / "source" / ".circleci" / "config.yml").read_text())
    running, keeping = config["jobs"]["image"]["steps"][2:4]
    docker = f'docker() {{ {" ".join(PODMAN)} "${{@:2}}"; }}\n'
    run("bash", "-ec", docker + running["run"]["command"], cwd=tmp_path)
    assert (tmp_path / keeping["store_artifacts"]["path"]).is_file()
