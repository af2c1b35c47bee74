"""What the edge tests compared, in the words that the report and the methods text share."""

from collections.abc import Iterator

from bids_app.records.results import LOG_MOTION, EdgeTestSummary
from bids_app.report.words import class_name, counted, listed


def adjustments(tests: EdgeTestSummary) -> str:
    """A clause to end a sentence with, or nothing."""
    names = [
        "head motion (log mean framewise displacement)" if name == LOG_MOTION else name
        for name in tests["adjusted_for"]
    ]
    return f", adjusting for {listed(names)}" if names else ""


def compared(tests: EdgeTestSummary, target: str) -> Iterator[str]:
    """Sentences on who was compared. Older analyses did not record it."""
    if "sample" not in tests:
        return
    sample = tests["sample"]
    people = counted(sample["people"], "participant")
    if by_class := sample["people_by_class"]:
        classes = listed(f"{class_name(name)} (n = {n:,})" for name, n in by_class.items())
        yield f"The tests compared {classes}, in {people}."
        repeats = "in more than one class"
    else:
        yield f"The tests used {people}."
        repeats = f"at more than one value of {target}"
    if sample["repeated"]:
        yield f"Of these, {sample['repeated']:,} had scans {repeats}, and gave a value for each."
    if tests["unit"] == "group":
        yield f"Some were related, which left {counted(tests['n'], 'independent group')}."
    if sample["contrasts"] < len(by_class) - 1:
        yield (
            "Site or a covariate alone set some classes apart, so the tests covered only "
            f"{sample['contrasts']} of the {len(by_class) - 1} contrasts between the classes."
        )
    if unknown := sample["scans_without_motion"]:
        yield f"Motion was unknown for {counted(unknown, 'scan')}, and was set to the mean."
