"""What the terminal says of a table of predictions."""

import pandas as pd

from bids_app.report.words import class_name, counted, listed, number, percent


def prediction_summary(predictions: pd.DataFrame, n_refused: int, classes: list[str]) -> str:
    """`n_refused` scans got no score. Of two classes, the positive one is last."""
    answers = predictions["predicted"].dropna()
    lines = [f"Scored {counted(len(predictions), 'scan')}."]
    if len(predictions) == len(answers) == 1:
        lines = [_one_scan(predictions.iloc[0], classes)]
    elif classes and len(answers):
        counts = (f"{(answers == name).sum():,} as {class_name(name)}" for name in classes)
        lines[0] += f" Predicted {listed(counts)}."
    elif len(answers):
        lines[0] += (
            f" The predictions run from {number(answers.min())} to {number(answers.max())}, with "
            f"a median of {number(answers.median())}."
        )
    if len(classes) == 2 and len(predictions) > 1:
        lines.append(f"Scores and probabilities are those of {class_name(classes[1])}.")
    if n_refused:
        lines.append(f"No prediction for {counted(n_refused, 'scan')}: exclusions.tsv says why.")
    if n_seen := predictions["in_training"].eq(True).sum():
        lines.append(f"The model has seen the people of {counted(n_seen, 'scan')} (in_training).")
    return "\n".join(lines)


def _one_scan(row: pd.Series, classes: list[str]) -> str:
    low, high = row.reindex(["interval_low", "interval_high"])
    if not classes:
        interval = f" (95% interval {number(low)} to {number(high)})" if pd.notna(low) else ""
        return f"{row['participant_id']}: predicted {number(row['predicted'])}{interval}."
    said = f"{row['participant_id']}: predicted {class_name(row['predicted'])}."
    if pd.isna(row.get("probability")):
        return said
    shown = class_name(classes[1] if len(classes) == 2 else row["predicted"])
    interval = f" (95% interval {percent(low, 0)} to {percent(high, 0)})" if pd.notna(low) else ""
    return f"{said} The probability of {shown} is {percent(row['probability'], 0)}{interval}."
