"""What the rows of `metrics.tsv` stand for."""

COMBINED = {
    "best": "the method selected within each training set",
    "ensemble": "a weighted combination of all the methods",
}
CLINICAL = "baseline-clinical"
ADAPTED = "+adapted"  # ends the row of a saved model that was adapted to the new site
_BASELINE, _WITH_CLINICAL = "baseline-", "clinical+"
_PREDICTORS = {
    "motion": "head motion",
    "clinical": "clinical predictors",
    "length": "scan length",
    "runs": "number of runs",
    "precision": "numerical precision",
    "filter": "temporal filtering",
    "smoothing": "spatial smoothing",
    "processing": "preprocessing",
}


def is_baseline(row: str) -> bool:
    """Whether the row predicts without any connectivity."""
    return row.startswith(_BASELINE)


def with_clinical(row: str) -> str:
    return _WITH_CLINICAL + row


def has_clinical(row: str) -> bool:
    return row.startswith(_WITH_CLINICAL)


def is_combined(row: str) -> bool:
    return row in COMBINED or has_clinical(row)


def predictors(baseline: str) -> str:
    name = baseline.removeprefix(_BASELINE)
    return _PREDICTORS.get(name, name.replace("-", " "))


def label(row: str) -> str:
    return f"{predictors(row)} alone" if is_baseline(row) else row
