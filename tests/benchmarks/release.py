"""Runs whole commands in this source and in an earlier commit's, side by side, on real series."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests.benchmarks.command import last_analysis, run
from tests.benchmarks.enlarged import write_enlarged
from tests.conftest import ROOT, find_real_data

COMMIT = "09f5d72"
# Between them, these compile every kernel that the rows need, and fill matplotlib's font cache.
WARM_UPS = (
    "--permutations 2",
    "--harmonize combat --no-reports",
    "--covariates age sex --select none --classifier ridge --no-reports",
    "--method sgr --param sgr.lambda1=0.1 sgr.lambda2=0.1 --as-published --no-reports",
)
WARM_UP_PEOPLE = 400
SHORT_SECONDS = 20


class SideBySide:
    def __init__(self, scratch, seed):
        self.scratch = scratch
        self.seed = seed
        self.sources = {"ours": ROOT, "theirs": scratch / "source"}

    def cohort(self, people, atlas="aal"):
        """It is kept for later runs, as `n<people>`, in any folder that FBNCLASS_COHORTS names."""
        folder = Path(os.environ.get("FBNCLASS_COHORTS", self.scratch)).resolve() / f"n{people}"
        if not (folder / "participants.tsv").exists():
            write_enlarged(folder, people, self.seed, atlas)
        return folder

    def warm_up(self):
        # Its seed is fixed, since another may give a site too few people for ComBat.
        cohort = write_enlarged(self.scratch / "warm-up", WARM_UP_PEOPLE, 0)
        for version in self.sources:
            for options in WARM_UPS:
                self.run(version, "Compiling", cohort, f"{options} --folds 5 --repeats 1")

    def run(self, version, work, source, options, cores=2):
        """The row of one version's command, and its output folder."""
        output = Path(tempfile.mkdtemp(dir=self.scratch))
        arguments = (source, output, "group", *options.split(), "--nprocs", cores)
        environment = os.environ | {"PYTHONPATH": str(self.sources[version])}
        return run(work, *arguments, env=environment, cwd=source.parent), output

    def typical_run(self, version, work, source, options, cores=2):
        """The middle one of three, if they are short enough for one hiccup to matter."""
        runs = [self.run(version, work, source, options, cores)]
        if runs[0][0].seconds < SHORT_SECONDS:
            runs += [self.run(version, work, source, options, cores) for _ in range(2)]
        return sorted(runs, key=lambda each: each[0].seconds)[len(runs) // 2]

    def compare(self, work, source, options, target, method="logeuclid"):
        """Our row with the earlier commit as its peer, and our output folder."""
        ours, our_output = self.typical_run("ours", work, source, options)
        theirs, their_output = self.typical_run("theirs", work, source, options)
        our_score, their_score = (_headline(each, method) for each in (our_output, their_output))
        estimate = re.search(r"Estimated: (.+?) on", ours.printed)[1]
        row = replace(
            ours,
            peer=f"{COMMIT}, {theirs.megabytes:.0f} MB",
            peer_seconds=theirs.seconds,
            agreement=f"{our_score} against {their_score}; estimated {estimate}",
            target=target,
        )
        return row, our_output


def side_by_side(rows, seed):
    """Yield from `rows(SideBySide)`, once both versions are compiled; or say what is missing."""
    if not all(map(find_real_data, ("eyes", "cni", "abide6"))):
        print("Skipped: set FBNCLASS_DATA to the folder of the real data.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as scratch:
        versions = SideBySide(Path(scratch), seed)
        try:
            _check_out(versions.sources["theirs"])
        except (OSError, subprocess.CalledProcessError):
            print(f"Skipped: this needs git, and a clone with commit {COMMIT}.", file=sys.stderr)
            return
        versions.warm_up()
        yield from rows(versions)


def _check_out(folder):
    command = ["git", "archive", COMMIT, "bids_app"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)


def _headline(output, method):
    """Pooled, since the earlier commit has no matched scores."""
    scores = last_analysis(output, "metrics").set_index("method").loc[method]
    accuracy, auc = (scores.get(f"pooled_{n}", scores[n]) for n in ("balanced_accuracy", "auc"))
    return f"{accuracy:.1%} (AUC {auc:.3f})"
