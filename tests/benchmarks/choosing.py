"""`python -m tests.benchmarks.choosing` measures the figures of docs/choosing.md."""

import numpy as np

from bids_app.evaluation import Analysis, evaluate
from bids_app.simulate.cohort import simulate_cohort
from tests.benchmarks.cohorts import real_tasks

POOLED = {"match": "none"}  # as papers score, so that the figures can be compared with theirs
RECIPES = {
    "The default, unmatched": {},
    "`--classifier dense`": {"classifier": "dense"},
    "`--method tangent`": {"methods": "tangent"},
    "`--method pc`": {"methods": "pc"},
    "`--classifier svm`": {"classifier": "svm"},
    "`--method pc --classifier svm --threshold zero`": {
        "methods": "pc",
        "classifier": "svm",
        "threshold": "zero",
    },
}
SIMULATED = ((40, 0.4, 10), (200, 0.25, 3))  # people, effect, cohorts


def scores(series, labels, **options):
    results = evaluate(series, labels, Analysis(positive_class="patient", **options)).results
    row = results.metrics.set_index("method").loc[results.summary["reported"]]
    return row.balanced_accuracy, row.auc


def main():
    tasks = list(real_tasks())
    simulated = [
        [simulate_cohort(people, volumes=150, effect=effect, seed=seed) for seed in range(count)]
        for people, effect, count in SIMULATED
    ]
    print("| |", " | ".join(task[0] for task in tasks), "| Mean | 40 simulated | 200 simulated |")
    rows = {name: options | POOLED for name, options in RECIPES.items()}
    for name, options in {"The default, matched": {}, **rows}.items():
        found = [scores(series, labels, cv=cv, **options) for _, series, labels, cv in tasks]
        found.append(np.mean(found, axis=0))
        for cohorts in simulated:
            each = [scores(c.series, c.labels, repeats=1, **options) for c in cohorts]
            found.append(np.mean(each, axis=0))
        print(
            "|", name, "|", " | ".join(f"{100 * a:.1f}, {b:.3f}" for a, b in found), "|", flush=True
        )


if __name__ == "__main__":
    main()
