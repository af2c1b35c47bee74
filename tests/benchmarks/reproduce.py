"""`make reproduce`: runs the papers' experiments through the command, and prints their tables.

Finished experiments are kept in work/reproduce, so it resumes where it stopped.
"""

import json
import shlex
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from bids_app.evaluation import Analysis
from bids_app.evaluation.arrays import as_study
from bids_app.evaluation.engine import Experiment
from bids_app.evaluation.scores import decide
from bids_app.evaluation.search.feature_sets import features_of
from bids_app.evaluation.search.nested import NestedSearch
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.parallel import workers
from tests.benchmarks.cohorts import abide6
from tests.conftest import ROOT, find_real_data

OUTPUT = ROOT / "work" / "reproduce"
DATA = {
    "eyes": "ECEO --labels scans.tsv --positive-class EO --atlas AAL116",
    "abide6": "rois_aal --labels Phenotypic_V1_0b_preprocessed1.csv --id-column FILE_ID "
    "--target DX_GROUP --positive-class 1 --site-column SITE_ID",
}
FIXED = "--param sgr.lambda1=0.08 sgr.lambda2=0.02"
HONEST = "--classifier svm --threshold zero"  # the paper's steps, in our folds
SHORTEST = ",".join(f"KKI_0050{n}" for n in (791, 792, 793, 794, 816, 817))  # of 123 volumes
KEPT = f"--include func_mean_fd<0.2 FILE_ID!={SHORTEST} --cv site --inner-cv kfold"
EXPERIMENTS = (  # data, method, options, the published figure
    ("eyes", "pc", "--param lasso.alpha=0.1 --cv loo --as-published", "71.28%, AUC 0.784"),
    ("eyes", "pc", f"--cv loo {HONEST}", ""),
    ("eyes", "sgr", f"{FIXED} --cv loo --as-published", "82.98%"),
    ("eyes", "sgr", "--cv loo --as-published", "79.79%, AUC 0.893"),
    ("eyes", "sgr", f"--cv loo {HONEST}", ""),
    ("eyes", "sr", "--cv loo --as-published", "43.62%"),
    ("eyes", "sr", f"--cv loo {HONEST}", ""),
    ("abide6", "dhofc", f"--as-published {KEPT}", "61.0%"),
)
SEARCHED = f"--param svm.C=0.0001,0.001,0.01,0.1,1 {HONEST}"
SHUFFLES = 20
COMPARED = ("pc", "sr", "wsr", "wsgr", "ssgsr", "slr", "fbnmr", "fbnss", "lslrsr")


def run(data, method, options):
    """The analysis's folder, and the seconds that its command took."""
    name = "".join(c if c.isalnum() else "_" for c in f"{method} {options}".replace("--", ""))[:79]
    folder, record = OUTPUT / data / "group" / name, OUTPUT / data / f".{name}.seconds"
    source, *labels = shlex.split(DATA[data])
    command = [source, str(OUTPUT / data), "group", *labels, "--method", method, *options.split()]
    print(f"\n$ fbnclass {shlex.join(command)}", file=sys.stderr)
    started = time.time()
    subprocess.run(
        [sys.executable, "-m", "bids_app", *command, "--analysis-name", name, "--no-reports"],
        cwd=find_real_data(data) or sys.exit(f"No {data} data: set FBNCLASS_DATA to its folder."),
        stdout=sys.stderr,
        check=True,
    )
    if not record.exists() or (folder / "metrics.tsv").stat().st_mtime > started:
        record.write_text(json.dumps(time.time() - started))
    return folder, json.loads(record.read_text())


def rows_of(folder, table, method):
    return pd.read_csv(folder / f"{table}.tsv", sep="\t").query("method == @method")


def experiment(data, method, options, published):
    folder, seconds = run(data, method, options)
    found = rows_of(folder, "metrics", method).iloc[0]
    interval = f"{found.accuracy_low:.0%} to {found.accuracy_high:.0%}"
    ours = f"{found.accuracy:.2%}", interval, f"{found.auc:.3f}", f"{seconds:.0f} s"
    return data, f"`{method}`", f"`{options}`", published, *ours


def comparison(method):
    published, _ = run("eyes", method, "--select ttest --scale none --as-published --noise-snr 10")
    fewer = "--folds 5 --repeats 1" if method == "ssgsr" else ""  # it is refitted in every fold
    honest, _ = run("eyes", method, f"--select ttest {fewer} {SEARCHED}")
    nested, tuned = (
        rows_of(f, "metrics", method)["balanced_accuracy"].item() for f in (published, honest)
    )
    peak = max(rows_of(published, "sensitivity", method)["score"], default=nested)
    noisy = rows_of(published, "noise", method).query("snr_db == 10")["score"].item()
    modularity = rows_of(published, "modularity", method)["modularity"].mean()
    return (
        f"`{method}`",
        *(f"{s:.1%}" for s in (peak, nested, noisy)),
        f"{modularity:.2f}",
        f"{tuned:.1%}",
    )


def dhofc_grid():
    """The mean and best accuracy over dHOFC's grid, with the true labels and with shuffled ones."""
    series, labels = abide6()
    kept = np.flatnonzero((labels["mean_fd"] < 0.2) & (np.array(list(map(len, series))) > 123))
    analysis = Analysis("dhofc", positive_class="patient", cv="site", as_published=True)
    study = Experiment.prepare(as_study([series[row] for row in kept], labels.iloc[kept], analysis))
    candidates, cv = study.candidate_sets[-1], study.cv
    searches = [
        NestedSearch(cv.shuffled(n) if n else cv, nested=False) for n in range(1 + SHUFFLES)
    ]
    outer, ((_, estimator),) = list(cv.splits), candidates.estimators
    accuracy = np.empty((len(searches), len(candidates)))
    for step in candidates.method.fit_grid(
        study.cohort.scans.samples, candidates.grid, [np.arange(len(kept))]
    ):
        data = Dataset(
            features_of(step.networks, "clustering"), study.cohort.nuisance(analysis), False
        )
        for number, search in enumerate(searches):
            search.try_candidates(step.point, [estimator], data, outer)
            trials = search.trials[step.point].values()
            correct = [decide(each.test) == search.cv.truth[each.test_rows] for each in trials]
            accuracy[number, step.point] = np.concatenate(correct).mean()
    best = accuracy[1:].max(axis=1)
    size = f"{len(kept)} people, {len(candidates)} points"
    yield f"True ({size})", f"{accuracy[0].mean():.1%}", f"{accuracy[0].max():.1%}"
    spread = f"{best.mean():.1%} ({best.min():.1%} to {best.max():.1%})"
    yield f"Shuffled, mean of {SHUFFLES} (range)", f"{accuracy[1:].mean():.1%}", spread


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    first = ("Data", "Method", "Options", "Published", "Accuracy", "95% interval", "AUC", "Time")
    second = ("Method", "Best grid point", "Nested", "At 10 dB", "Modularity", "Honest, C searched")
    print(table("BrainNetClass", first, [experiment(*row) for row in EXPERIMENTS]), flush=True)
    with workers(-1):
        print(table("dHOFC", ("Labels", "Grid's mean", "Grid's best"), dhofc_grid()), flush=True)
    print(table("LSLRSR", second, map(comparison, COMPARED)))


if __name__ == "__main__":
    main()
