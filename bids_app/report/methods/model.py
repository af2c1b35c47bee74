"""From networks to predictions: features, models, thresholds and probabilities."""

from collections.abc import Iterator

from bids_app.records.results import MethodSummary
from bids_app.report.findings import Findings
from bids_app.report.methods.parameters import grid_of, parameters
from bids_app.report.methods.references import WORKS, Bibliography
from bids_app.report.words import capital, listed, percent

_FEATURES = {
    "edges": "edge weights",
    "clustering": "weighted clustering coefficients",
    "strength": "node strengths",
    "graph": "graph measures (strength, clustering, path length, betweenness and participation)",
}
_SELECTORS = {
    "ttest": "a univariate test",
    "lasso": "the lasso",
    "elasticnet": "the elastic net",
    "rfe": "recursive feature elimination",
}
# An analysis of format 1 does not record its classifiers' titles.
_CLASSIFIERS = {
    "svm": "a linear support vector machine",
    "ridge": "a ridge model",
    "logistic": "logistic regression",
    "forest": "a random forest",
    "bayes": "a naive Bayes classifier",
}


def sentences(findings: Findings, cite: Bibliography) -> Iterator[str]:
    summary = findings.summary
    users: dict[str, dict[str, None]] = {}
    for method in summary["methods"].values():
        users.setdefault(_pipeline(findings, method, cite), {})[method["title"]] = None
    *exceptions, usual = sorted(users, key=lambda pipeline: len(users[pipeline]))
    for pipeline in exceptions:
        yield f"For {listed(users[pipeline])}, {pipeline}."
    yield f"Otherwise, {usual}." if exceptions else f"{capital(usual)}."
    yield from _classifiers(findings, cite)
    if summary.get("harmonize"):
        yield f"Site effects were first removed with ComBat{cite('combat')}, blind to the outcome."
    if covariates := summary["covariates"]:
        yield f"Covariates ({listed(covariates)}) were regressed out of the features."
    yield from _decisions(findings)
    if summary["combined"]:
        member = "specification" if findings.has_several_versions else "method"
        yield (
            f"The {member}s' standardised scores were combined in an ensemble, each weighted by "
            "its performance in the inner cross-validation. We also evaluated selecting the single "
            f"best {member} within each training set."
        )
    yield "All of these steps were fitted on training data only."
    lead = findings.lead
    if len(findings.methods) > 1:
        names = {"ensemble": "the ensemble", "best": "the method selected within each training set"}
        primary = names.get(lead) or f"the one based on {findings.title(lead)}"
        yield f"The primary model was {primary}."


def _pipeline(findings: Findings, method: MethodSummary, cite: Bibliography) -> str:
    def credit(step: str) -> str:
        return cite(step) if step in WORKS else ""

    test = "a t-test" if len(findings.classes) == 2 else "an F-test"
    names = _SELECTORS if findings.regress else _SELECTORS | {"ttest": test}
    features = listed((_FEATURES[kind] + credit(kind) for kind in method["features"]), "or")
    selectors = [
        " followed by ".join(names[step] + credit(step) for step in choice.split("+"))
        for choice in method["select"]
        if choice != "none"
    ]
    steps = []
    if selectors:
        optional = " (or all retained)" * ("none" in method["select"])
        steps.append(f"selected by {listed(selectors, 'or')}{optional}")
    if findings.summary["scale"] == "zscore":
        steps.append("standardised")
    titles = _CLASSIFIERS | method.get("titles", {})
    models = listed((titles[kind] + credit(kind) for kind in method["classifier"]), "or")
    model = f"the model was {models}{parameters(grid_of(method, own=False))}"
    return f"the predictors were {features}{', ' * bool(steps)}{listed(steps)}, and {model}"


def _classifiers(findings: Findings, cite: Bibliography) -> Iterator[str]:
    used = {
        name for method in findings.summary["methods"].values() for name in method["classifier"]
    }
    if used & {"auto", "dense"}:
        yield (
            "The ridge model used all predictors, centred but not scaled, with its penalty chosen "
            "by inner cross-validation."
        )
    if "auto" in used:
        yield (
            f"The shrunken-centroid model{cite('centroids')} used only the predictors most "
            "strongly associated with the outcome. Its cut-off, and the weights of the two models, "
            "were also chosen by inner cross-validation."
        )


def _decisions(findings: Findings) -> Iterator[str]:
    summary = findings.summary
    if findings.regress:
        return
    if summary["class_weighted"]:
        yield "Classes were weighted in inverse proportion to their size."
    if len(findings.classes) > 2:
        decision = "the highest score gave the prediction"
        if summary.get("discriminant"):
            decision = "a linear discriminant of the inner cross-validated scores chose the class"
        elif summary["threshold"] == "inner":
            decision += ", after centring on the inner cross-validated scores"
        yield f"Each class was modelled against the rest, and {decision}."
    elif summary["threshold"] == "inner":
        yield (
            "The decision threshold was set midway between the two classes' mean scores in the "
            "inner cross-validation, which allows for unequal class sizes."
        )
    else:
        yield "The decision threshold was the classifier's own (a score of zero)."
    if len(findings.results.calibration):
        prevalence = summary.get("prevalence")
        assumed = f"a prevalence of {percent(prevalence)}" if prevalence else "equal class sizes"
        yield (
            "Scores were converted to probabilities by a logistic function fitted to the inner "
            f"cross-validated scores, assuming {assumed}."
        )
