"""How the model was validated, and what was measured and tested."""

from collections.abc import Iterator
from math import inf

from bids_app.report.edge_tests import adjustments, compared
from bids_app.report.findings import Findings, rows_of
from bids_app.report.methods import matching
from bids_app.report.methods.references import Bibliography
from bids_app.report.rows import predictors
from bids_app.report.words import capital, class_name, counted, listed, repeated, settings


def validation(findings: Findings, cite: Bibliography) -> Iterator[str]:
    summary, methods = findings.summary, findings.summary["methods"].values()
    published = summary["as_published"]
    unit = "scan" if published else "participant"
    kinds = {"loo": f"leave-one-{unit}-out", "site": "leave-one-site-out"}
    outer = kinds.get(summary["cv"], f"{summary['folds']}-fold")
    if split := summary.get("test_set"):
        yield (
            f"The model was developed on {counted(split['n_training'], 'participant')}, and "
            f"evaluated once on a held-out test set of {split['n_test']:,} ({split['condition']})."
        )
        if findings.classes:
            tested = rows_of(findings.results.predictions, findings.lead)
            sizes = findings.in_order(tested).groupby("true")["participant_id"].nunique()
            counts = "; ".join(f"{class_name(name)}, n = {n:,}" for name, n in sizes.items())
            yield f"The classes in the test set were: {counts}."
    elif summary["cv"] == "custom":
        yield f"Performance was estimated on the splits of {summary['splitter']}."
    else:
        yield (
            f"Performance was estimated by {outer} cross-validation{repeated(summary['repeats'])}."
        )
    learners = listed({m["title"]: None for m in methods if m["learns_from_cohort"]})
    if published:
        yield (
            "To reproduce published protocols, folds were split by scan rather than by participant"
            + (f", and {learners} saw all scans, including the test scans" if learners else "")
            + ", so the estimates may be optimistic."
        )
    else:
        yield "All scans of a participant were kept on the same side of every split."
        yield from _groups(findings)
        if learners:
            yield f"{capital(learners)} learned only from the training scans of each outer fold."
    tuned = any(m["searched"] or {"auto", "dense"} & {*m["classifier"]} for m in methods)
    if tuned or summary["combined"] or len(findings.results.calibration):
        inner = kinds.get(summary["inner_cv"], f"{summary['inner_folds']}-fold")
        yield (
            f"All tuning used an inner {inner} cross-validation, nested within each training "
            f"set{cite('nested')}."
        )
    if baselines := [*findings.pooled_baselines, *findings.confounds]:
        inputs = listed(map(predictors, baselines), "or")
        yield f"For comparison, baseline models without connectivity used only {inputs}."
    if not split:
        yield "The final model was fitted on the full sample by the same procedure."


def _groups(findings: Findings) -> Iterator[str]:
    if not (groups := findings.summary.get("groups")):
        return
    ties = {
        f"shared a value of {groups.get('column')}": groups["by_column"],
        "had file names suggesting one person or family": groups["by_name"],
        "had unusually similar connectivity, judged without the outcome": groups["by_data"],
    }
    which = listed(
        (f"{tie} ({counted(count, 'scan')})" for tie, count in ties.items() if count), "or"
    )
    yield (
        f"So were scans that {which}. This gave {groups['count']:,} groups of up to "
        f"{counted(groups['largest'], 'scan')}."
    )


def sentences(findings: Findings, cite: Bibliography) -> Iterator[str]:
    summary, results = findings.summary, findings.results
    averaged = " and averaged over repeats" * (summary["repeats"] > 1)
    others = (
        "the mean absolute error and the correlation between predicted and observed values"
        if findings.regress
        else "the area under the ROC curve, sensitivity and specificity"
    )
    yield (
        f"The primary measure was {findings.metric.name}, computed on all the held-out "
        f"predictions{averaged}; we also report {others}."
    )
    yield from matching.sentences(findings, cite)
    if findings.regress and "baseline" in results.predictions:
        yield (
            "For R² and the correlation, each prediction was measured from its fold's baseline, "
            "since the mean of a training set runs against the values that it leaves out."
        )
    if len(results.calibration):
        yield "Calibration was assessed with the Brier score and a calibration plot."
    factor = "a factor of 2" if summary["widening"] == 2 else "√2"
    widened = f", widened by {factor} to allow for variation between training sets"
    yield (
        "Approximate 95% confidence intervals came from a bootstrap over "
        f"{'groups of related scans' if 'groups' in summary else 'participants'}"
        f"{widened if summary['widening'] > 1 else ''}."
    )
    if count := summary["permutations"]:
        within = " within sites" if len(summary["sites"]) > 1 else ""
        if set(findings.matched_on) - {"site"}:
            within += ", among people with similar confounds"
        yield (
            f"Significance was assessed by repeating the whole procedure on {count:,} "
            f"permutations of the labels{within}{cite('permutations')}."
        )
        if summary.get("permutes_one_repeat"):
            yield (
                "Each permutation ran one repeat of the cross-validation, which makes the test "
                "slightly conservative."
            )
    if len(results.comparisons):
        corrected = not (results.comparisons["test"] == "paired bootstrap").any()
        test = f"corrected resampled t-test{cite('corrected')}" if corrected else "paired bootstrap"
        families = " within each family of comparisons" if findings.with_clinical else ""
        yield f"Models were compared with a {test}, with Holm's correction{families}{cite('holm')}."
    if len(findings.sites) > 1:
        tested = ", and the sites were compared by F-tests" if "p_value" in results.sites else ""
        yield f"Performance was also estimated within each site{tested}."
    if len(results.noise):
        levels = sorted(set(results.noise["snr_db"]) - {inf}, reverse=True)
        yield (
            "Robustness was assessed by repeating the analysis with white Gaussian noise added to "
            f"the time series, at a signal-to-noise ratio of {listed(f'{n:g}' for n in levels)} dB."
        )
    yield from _clinical(findings)
    yield from _edge_tests(findings, cite)
    yield (
        f"Features were interpreted through their activation patterns{cite('haufe')}. Modularity "
        f"was computed on positive edges with the leading-eigenvector method{cite('modularity')}."
    )
    yield f"The random seed was {summary['random_seed']}."


def _clinical(findings: Findings) -> Iterator[str]:
    if columns := findings.summary.get("subgroups"):
        measure = "mean absolute error" if findings.regress else findings.metric.name
        yield (
            f"Performance was estimated within subgroups of {listed(columns)}, with numeric "
            f"variables split into tertiles; an F-test compared their {measure}."
        )
    if columns := findings.summary.get("clinical_predictors"):
        yield (
            f"To assess added value, a ridge model of the clinical predictors ({listed(columns)}; "
            "standardised, with missing values replaced by the training mean) was compared, on the "
            "same splits, with a model that combined its score and the connectivity model's. The "
            "weights were fitted to the inner cross-validated scores by non-negative least squares."
        )


def _edge_tests(findings: Findings, cite: Bibliography) -> Iterator[str]:
    if not (tests := findings.summary.get("edge_tests")) or findings.results.edge_tests.empty:
        return
    test = "F-test" if tests["statistic"] == "f" else "two-sided t-test"
    unit = "participant" if tests["unit"] == "person" else "group of related participants"
    is_robust = "sample" in tests
    if is_robust:
        yield (
            f"Separately, each edge was related to the outcome in a linear model ({test})"
            f"{adjustments(tests)}. A participant's scans with the same outcome were averaged."
        )
        yield from compared(tests, findings.target)
        yield (
            "The model was fitted by generalised least squares, with a working covariance pooled "
            "over edges. Standard errors allowed for unequal variances and were clustered by "
            f"{unit} (CR2), with Satterthwaite degrees of freedom{cite('robust')}."
        )
        checked = "each edge" if tests["statistic"] == "f" else "sparse or skewed edges"
        yield f"For {checked}, the model-based test was reported if its p-value was larger."
    else:
        if tests["paired"]:
            test = f"paired {test}"
        if tests["paired"] or (tests["unit"] == "group" and not findings.regress):
            unit += " and class"
        yield (
            f"Separately, each edge was related to the outcome in a linear model ({test}; one "
            f"value per {unit}){adjustments(tests)}."
        )
    yield f"The false discovery rate was controlled at 5%{cite('fdr')}."
    fixed = [f"{row}: {settings(point)}" for row, point in tests["parameters"].items() if point]
    if fixed:
        yield f"For these tests, network parameters were not tuned ({'; '.join(fixed)})."
    if len(findings.results.network_tests):
        yield "Mean connectivity within and between the atlas's networks was tested likewise."
    if threshold := tests.get("component_p"):
        if is_robust:
            draws = f"random sign flips of the score of each {unit}{cite('flips')}"
        else:
            draws = f"Freedman-Lane permutations{cite('freedman')}"
        yield (
            f"Family-wise error was controlled with {findings.summary['permutations']:,} "
            f"{draws}, both for single edges (maximum "
            f"statistic) and for connected components (network-based statistic{cite('nbs')}; "
            f"component extent, with a primary threshold of p < {threshold:g})."
        )
