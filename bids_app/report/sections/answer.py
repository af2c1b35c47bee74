"""What was found, in plain sentences."""

from math import isfinite

from bids_app.report import matching, variation, verdicts
from bids_app.report.findings import SIGNIFICANT, Findings
from bids_app.report.page import Block, Section, Text, Tiles
from bids_app.report.rows import CLINICAL, label
from bids_app.report.words import (
    METRICS,
    capital,
    counted,
    listed,
    number,
    p_is,
    percent,
    repeated,
    value_of,
)


def title(findings: Findings) -> str:
    return f"{capital(_task(findings, most=3))} from functional connectivity"


def section(findings: Findings) -> Section:
    verdict = f"{_result(findings)} {_against_chance(findings)} {_against_confounds(findings)}"
    texts = [
        matching.explanation(findings),
        _in_practice(findings),
        findings.added_value(findings.lead),
        f"{_cohort(findings)} {_validation(findings)}",
        verdicts.specifications_verdict(findings),
        f"{verdicts.precision_verdict(findings)} {verdicts.learning_verdict(findings)}",
        variation.between_repeats(findings, findings.lead),
        f"{_among_methods(findings)} {model_to_apply(findings)}",
    ]
    blocks: list[Block] = [Text(text.strip()) for text in texts if text.strip()]
    return Section("answer", "The answer", [Text(verdict.strip()), _tiles(findings), *blocks])


def _tiles(findings: Findings) -> Tiles:
    def tile(name: str, method: str, metric: str) -> tuple[str, str, str]:
        value, low, high = findings.score(method, metric)
        interval = METRICS[metric].span(low, high)
        return name, METRICS[metric].written(value), interval and f"95% CI {interval}"

    second = "mae" if findings.regress else "auc"
    tiles = [tile(METRICS[name].title, findings.lead, name) for name in (findings.headline, second)]
    guess = "predicting the mean" if findings.regress else "guessing"
    tiles.append(("Chance", findings.metric.written(findings.chance), f"by {guess}"))
    n_confounds = 2
    if findings.matched_on:
        tiles.append(tile("Pooled, without matching", findings.lead, f"pooled_{findings.headline}"))
        n_confounds = 1
    for name in _strongest(findings, n_confounds):
        tiles.append(tile(capital(label(name)), name, findings.headline))
    return Tiles(tiles)


def _strongest(findings: Findings, most: int) -> list[str]:
    """The confounds that score highest, and the clinical predictors."""
    confounds = sorted(findings.confounds, key=lambda name: -findings.score(name)[0])
    return [name for name in findings.baselines if name in (*confounds[:most], CLINICAL)]


def _task(findings: Findings, most: int = 8) -> str:
    if findings.regress:
        return f"predicting {findings.target}"
    if len(findings.classes) == 2:
        return f"classifying {' vs '.join(findings.called[::-1])}"
    if len(findings.classes) > most:
        return f"classifying {findings.target}"
    return f"classifying {listed(findings.called)}"


def _result(findings: Findings) -> str:
    article = "an" if findings.headline == "r2" else "a"
    score = f"{article} {findings.metric.name} of {findings.stated(findings.lead)}"
    return f"The model achieved {score} in {_task(findings)}."


def _against_chance(findings: Findings) -> str:
    value, low, high = findings.score(findings.lead)
    chance = f"chance ({findings.metric.written(findings.chance)})"
    p, count = value_of(findings.row(findings.lead), "p_value"), findings.summary["permutations"]
    test = f"{p_is(p)}, {counted(count, 'permutation')}"
    if isfinite(p) and 1 / (1 + count) <= SIGNIFICANT:
        if p > SIGNIFICANT:
            return f"This is not significantly better than {chance}: {test}."
        if value <= findings.chance:
            return f"The permutation test is significant ({test}), but this is not above {chance}."
        if low <= findings.chance:
            return (
                f"The permutation test is significant ({test}), but the confidence interval "
                f"includes {chance}, so the evidence for an effect is weak."
            )
        return f"This is significantly better than {chance}: {test}."
    too_few = f" There were too few permutations for a test ({test})." if isfinite(p) else ""
    if low > findings.chance:
        return f"The whole confidence interval lies above {chance}.{too_few}"
    if high < findings.chance:
        return f"This is worse than {chance}.{too_few}"
    return (
        f"The confidence interval includes {chance}, so these data do not show an effect.{too_few}"
    )


def _against_confounds(findings: Findings) -> str:
    scores = [
        f"{findings.metric.written(findings.score(name)[0])} from {label(name)}"
        for name in _strongest(findings, 3)
        if name != CLINICAL
    ]
    said = f"Without connectivity, the score is {listed(scores)}." if scores else ""
    if len(findings.confounds) > len(scores):
        said += " The other baselines, under Performance, score no higher."
    if findings.summary["cv"] == "site" and "site" not in findings.matched_on:
        said += " There is no baseline for site, since no model was tested on a site it had seen."
    return said


def _in_practice(findings: Findings) -> str:
    row = findings.row(findings.lead)
    meaning = f"{findings.metric.title} is {findings.metric.meaning}."
    if findings.regress:
        error, spread = number(value_of(row, "mae")), number(findings.samples["true"].std())
        return (
            f"On average, predictions were off by {error}; for comparison, the SD of "
            f"{findings.target} is {spread}. {meaning}"
        )
    if len(findings.classes) > 2:
        return (
            f"Overall, {percent(value_of(row, 'accuracy'))} of predictions were correct. {meaning}"
        )
    other, positive = findings.called
    return (
        f"It correctly identified {percent(value_of(row, 'sensitivity'))} of {positive} scans "
        f"(sensitivity) and {percent(value_of(row, 'specificity'))} of {other} scans "
        "(specificity). Balanced accuracy is the mean of the two."
    )


def _cohort(findings: Findings) -> str:
    true = findings.samples["true"]
    if findings.regress:
        span = f"{number(true.min())} to {number(true.max())}"
        return (
            f"The analysis included {findings.sample_size}, with {findings.target} ranging from "
            f"{span}."
        )
    unit = " scans" * (len(true) != findings.summary["n_participants"])
    sizes = listed(
        f"{called} (n = {(true == name).sum():,}{unit})"
        for name, called in zip(findings.classes, findings.called, strict=True)
    )
    return f"The analysis included {findings.sample_size}: {sizes}."


def _validation(findings: Findings) -> str:
    summary = findings.summary
    unit = "scan" if summary["as_published"] else "participant"
    if split := summary.get("test_set"):
        how = (
            f"The model was trained on {split['n_training']:,} of them, and tested once on the "
            f"{split['n_test']:,} with {split['condition']}"
        )
    elif summary["cv"] == "custom":
        how = f"Performance was estimated on the splits of {summary['splitter']}"
    elif summary["cv"] == "site":
        how = "Each site in turn was held out, and the model was trained on the other sites"
    elif summary["cv"] == "loo":
        how = f"Each {unit} in turn was held out, and the model was trained on all the others"
    else:
        how = (
            f"Performance was estimated by {summary['folds']}-fold cross-validation"
            f"{repeated(summary['repeats'])}"
        )
    if split:
        return f"{how}."
    if summary["as_published"]:
        return f"{how}, with --as-published: see the warning below."
    if groups := summary.get("groups"):
        return (
            f"{how}. Scans that may be of one person, or of relatives, were kept on the same side "
            f"of every split ({groups['count']:,} independent groups)."
        )
    if findings.about.get("labels", {}).get("one_person_per_file"):
        return f"{how}, treating each file as a different participant: see the note below."
    return f"{how}. No model was tested on anyone it had been trained on."


def _among_methods(findings: Findings) -> str:
    lead, methods = findings.lead, findings.network_methods
    if lead == "matrices":
        return "The networks were used as supplied."
    if "matrices" in methods:
        return (
            f"The supplied matrices were transformed to {findings.title(lead)} ({lead}). Used as "
            f"supplied, they scored {findings.stated('matrices')}."
        )
    if lead in methods:
        said = f"Networks were estimated by {findings.title(lead)} ({lead})."
        if lead != "pc" and "pc" in methods:
            said += f" Pearson correlation, the usual reference, scored {findings.stated('pc')}."
        return said
    how = "selected one of" if lead == "best" else "weighted and combined"
    kinds = "specifications" if findings.has_several_versions else "network methods"
    said = (
        f'Each training set {how} the {len(methods)} {kinds} (the row "{lead}"), so '
        "the score accounts for having tried several."
    )
    scores = findings.scores.loc[methods, findings.headline].astype(float).dropna()
    if scores.empty:
        return said
    top = str(scores.idxmax())
    return (
        f"{said} The best single method was {findings.title(top)} ({top}), at "
        f"{findings.metric.written(scores[top])}, but a method picked after seeing the scores "
        "tends to look better than it is."
    )


def model_to_apply(findings: Findings) -> str:
    if findings.lead in findings.summary.get("unsavable", ()):
        return "The model needs your own code, so it is not among the saved files."
    if findings.lead != "best":
        return f"The model saved for use on new data is model-{findings.lead}."
    if not (method := findings.summary.get("best_method")):  # `best` has no model of its own
        return ""
    return f"For new data, use model-{method}: that method is selected on the full sample."
