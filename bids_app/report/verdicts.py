"""In a sentence each: would the result survive other choices, and would more people help?

Each is empty where it does not apply. They need no plotting library, so the terminal can use them.
"""

from math import isfinite

from bids_app.records.results import CHOICES
from bids_app.report.findings import SIGNIFICANT, Findings, rows_of
from bids_app.report.words import p_is

WANTED_MARGIN = 0.05  # on each side of the score
JUDGED_SHARE = 0.5  # the curve is rising if doubling the training set from here raises the score


def specifications_verdict(findings: Findings) -> str:
    table = findings.results.specifications
    if not len(table):
        return ""
    beats_chance = findings.beats_chance(findings.lead)
    count = int((table["above_chance"] == beats_chance).sum())
    share = f"{count} of the {len(table)}"
    if count == len(table):
        share = "both" if count == 2 else f"all {count}"
    conclusion = "is above chance" if beats_chance else "is not shown to be above chance"
    return (
        f"The conclusion that the score {conclusion} holds in {share} specifications, and "
        f"{_weightiest_choice(findings)}."
    )


def learning_verdict(findings: Findings) -> str:
    rows = rows_of(findings.results.learning_curve, findings.lead)
    if not len(rows):
        return ""
    subsets = rows[rows["share"] < 1]
    smaller = subsets.iloc[int((subsets["share"] - JUDGED_SHARE).abs().argmin())]
    gain, low, high = smaller[["gain", "gain_low", "gain_high"]]
    step = f"going from {smaller['n_train']:,} to {rows['n_train'].max():,} training participants"
    size = (
        f"{_difference(findings, gain)} (95% CI {findings.metric.difference(low)} to "
        f"{findings.metric.difference(high)})"
    )
    # With nothing to learn, R² still climbs towards 0, since a larger set overfits less.
    if low > 0 and rows[f"{findings.headline}_low"].iloc[-1] <= findings.chance:
        return (
            f"These data do not show that the model is learning: {step} raised the score by "
            f"{size}, but not clearly above chance."
        )
    if low > 0:
        return f"The score is still rising: {step} raised it by {size}."
    if high < 0:
        return f"The score is not rising: {step} changed it by {size}."
    return f"These data do not show that the score is still rising: {step} changed it by {size}."


def precision_verdict(findings: Findings) -> str:
    value, low, high = findings.score(findings.lead)
    tested = rows_of(findings.results.predictions, findings.lead)["participant_id"].nunique()
    if not isfinite(low + high) or low == high:
        return ""
    margin = interval_margin(value, low, high)
    wanted = "±5 points" if findings.metric.percent else f"±{WANTED_MARGIN} of R²"
    now = f"±{_difference(findings, margin)}"
    is_test_set = findings.is_external or "test_set" in findings.summary
    who = "scans" if findings.files_may_share_people else "participants"
    who = f"test {who}" if is_test_set else who
    if margin <= WANTED_MARGIN:
        return f"With {tested:,} {who}, the 95% CI is already within {wanted}: it is {now}."
    return (
        f"About {people_needed(tested, value, low, high):,} {who} in all would narrow the 95% CI "
        f"to {wanted}; with the present {tested:,}, it is {now}."
    )


def interval_margin(value: float, low: float, high: float) -> float:
    """Half the interval's width. Where a perfect score cuts it off, the lower side counts."""
    return value - low if high >= 1 else (high - low) / 2


def people_needed(n_people: int, value: float, low: float, high: float) -> int:
    """How many would give the wanted margin, rounded up to two significant digits."""
    # An interval narrows with the square root of n, but that of a perfect score with n itself.
    power = 1 if value == 1 else 2
    needed = int(n_people * (interval_margin(value, low, high) / WANTED_MARGIN) ** power) + 1
    step: int = 10 ** max(len(str(needed)) - 2, 0)
    return -(-needed // step) * step


def _weightiest_choice(findings: Findings) -> str:
    effects = findings.results.choice_effects  # the largest comes first
    clear = effects[effects["p_holm"] <= SIGNIFICANT]
    if clear.empty:
        return "no choice changes the score by more than noise could"
    top = clear.iloc[0]
    choice = f"the choice of {CHOICES[top['choice']]} matters most"
    if top["choice"] != effects["choice"].iloc[0]:
        choice = f"the largest effect beyond noise is that of the {CHOICES[top['choice']]}"
    return (
        f"{choice}: on average, {top['option']} scores {_difference(findings, top['difference'])} "
        f"above {top['other']} (adjusted {p_is(top['p_holm'])})"
    )


def _difference(findings: Findings, value: float) -> str:
    unit = " percentage points" if findings.metric.percent else ""
    return findings.metric.difference(value) + unit
