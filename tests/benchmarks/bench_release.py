"""What users commonly run, against an earlier commit. `longest` and `largest` have the slow rows.

The agreement is the pooled balanced accuracy of each version, and the time that ours estimated.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from tests.benchmarks.bench_peer import against_nilearn
from tests.benchmarks.command import last_analysis
from tests.benchmarks.release import side_by_side
from tests.conftest import find_real_data

PEOPLE = 1031
BY_SITE = "--cv site --no-reports"
RIDGE = "--covariates age sex --select none --classifier ridge"
PENALTIES = "--param ridge.alpha=100,1000,10000,100000,1000000"
VARIANTS = (  # work, options, target
    ("The same under k-fold, with the report", "", "2x"),
    ("The same with `--harmonize combat`, no report", "--harmonize combat --no-reports", "3x"),
    (f"The same by site, `{RIDGE}`, five penalties", f"{BY_SITE} {RIDGE} {PENALTIES}", "6x"),
)
EYES = (  # method, options, target
    ("logeuclid", "--permutations 1000", "4x"),
    ("logeuclid", "--permutations 1000 --classifier dense", "8x"),
    ("sgr", "--method sgr --cv loo --as-published", "1.6x"),
)


def measure(seed):
    return side_by_side(rows, seed)


def rows(versions):
    cohort = versions.cohort(PEOPLE)
    yield from leaving_sites_out(versions, cohort)
    for work, options, target in VARIANTS:
        row, _ = versions.compare(work, cohort, options, target)
        yield row
    one, _ = versions.typical_run("ours", "", cohort, f"{BY_SITE} {RIDGE} --param ridge.alpha=100")
    work = "The same, against its weakest penalty alone"
    yield replace(
        row, work=work, peer="one penalty", peer_seconds=one.seconds, agreement="", target="near 1x"
    )

    for method, options, target in EYES:
        labelled = f"{options} --labels scans.tsv --positive-class EO --atlas AAL116"
        source = find_real_data("eyes") / "ECEO"
        row, _ = versions.compare(f"`eyes`, `{options}`", source, labelled, target, method)
        yield row


def leaving_sites_out(versions, cohort):
    work = f"{PEOPLE:,} people, AAL, `{BY_SITE}`"
    row, output = versions.compare(work, cohort, BY_SITE, "2x")
    yield row

    predictions = last_analysis(output, "predictions")
    ours = predictions.query("method == 'logeuclid'")
    scans = [np.loadtxt(cohort / f"{name}.txt") for name in ours["participant_id"]]
    peer = against_nilearn("The same, against nilearn", row.seconds, scans, ours, sampled=2)
    yield replace(peer, megabytes=row.megabytes, target="")

    one, output = versions.typical_run("ours", work, cohort, BY_SITE, cores=1)
    pd.testing.assert_frame_equal(
        last_analysis(output, "predictions"), predictions, check_exact=True
    )
    same = {"peer": "one core", "peer_seconds": one.seconds, "agreement": "identical"}
    yield replace(row, work="The same, two cores against one", target="1.6x", **same)
