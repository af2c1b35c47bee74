"""How the score depends on the hyperparameters, and how stable the choices and features are."""

from collections.abc import Iterator

import pandas as pd

from bids_app.report import plots, variation
from bids_app.report.findings import Findings, rows_of
from bids_app.report.page import Absent, Block, Figure, Section, Text
from bids_app.report.plots.tuning import grid_of
from bids_app.report.words import counted, fixed, listed, percent, settings

_NO_GRID = "No parameter grid was searched; to search one, give --param several values."


def sensitivity(findings: Findings) -> Section:
    block: Block = Text(_NO_GRID)
    if any(map(findings.searched, set(findings.drawn_methods) & set(findings.network_methods))):
        block = findings.switched(_sensitivity, lacking="parameters")
    return Section("sensitivity", "Parameter sensitivity", [block])


def robustness(findings: Findings) -> Section:
    blocks: list[Block] = [findings.switched(_robustness)]
    if findings.results.noise.empty:
        blocks.append(Absent("Robustness to noise was not tested; add --noise-snr 20 10 0."))
    return Section("robustness", "Robustness", blocks)


def _sensitivity(findings: Findings, method: str) -> list[Block]:
    rows = rows_of(findings.results.sensitivity, method)
    if not (grid := list(grid_of(rows))) or rows["score"].isna().all():
        return [Absent(f"No parameter grid was searched for {method}.")]
    peak = rows[rows["suggested"].astype(bool)].iloc[0]
    nested, written = findings.score(method)[0], findings.metric.written
    best = settings({name: peak[name] for name in grid if pd.notna(peak[name])})
    held = settings({name: peak[name] for name in grid[2:]})
    text = (
        f"Across the {counted(rows['score'].count(), 'setting')}, the {findings.metric.name} ran "
        f"from {written(rows['score'].min())} to {written(rows['score'].max())}. "
        f"The best setting was {best}. Its score, {written(peak['score'])}, is optimistic, because "
        "the setting was chosen after seeing the results. The score to report for this method is "
        f"the nested one, {written(nested)}, in which each training set chose its own setting."
    )
    caption = (
        "The cross-validated score with the parameters fixed at each setting. A broad plateau "
        "means that the choice matters little; an isolated peak may be due to chance."
        + f" The other parameters are held at their best values: {held}."
        * bool(held)
    )
    figure = Figure(
        f"sensitivity_{method}",
        "Performance across the grid",
        caption,
        lambda: plots.plot_sensitivity(rows, method, findings.headline, nested=nested),
    )
    return [Text(text), figure]


def _robustness(findings: Findings, method: str) -> list[Block]:
    blocks: list[Block] = [
        Text(variation.between_repeats(findings, method) or _no_spread(findings))
    ]
    if method in findings.network_methods:
        blocks += _of_features_and_choices(findings, method)
    elif method == "best":
        caption = (
            "How often each method was selected within a training set. One long bar means that "
            "the choice is stable."
        )
        blocks.append(_choices(findings, method, "Methods selected", caption))
    elif weights := findings.summary.get("ensemble_weights") if method == "ensemble" else None:
        shares = listed(f"{name} {percent(weight, 0)}" for name, weight in weights.items())
        blocks.append(Text(f"In the saved ensemble, the methods' weights are {shares}."))
    if len(rows := rows_of(findings.results.noise, method)):
        noise = Figure(
            f"noise_{method}",
            "Performance with added noise",
            "The analysis was repeated with random noise added to every time series. At 0 dB the "
            "noise is as strong as the signal. A flat line means that noise has little effect.",
            lambda: plots.plot_noise(rows, method, findings.headline, chance=findings.chance),
        )
        blocks.append(noise)
    return blocks


def _no_spread(findings: Findings) -> str:
    summary = findings.summary
    if "test_set" in summary:
        return (
            "How much the score depends on the split is unknown: the model was trained only once."
        )
    if summary["repeats"] > 1:
        return "The spread of the score across the repeats was not recorded."
    if summary["cv"] == "kfold":
        return (
            "The folds were drawn once, so the effect of the random seed was not measured. To "
            "measure it, add --repeats 5."
        )
    return (
        "The test folds are fixed by the design, so another random seed would test the same ones."
    )


def _of_features_and_choices(findings: Findings, method: str) -> Iterator[Block]:
    details = findings.details(method)
    if (share := details["chosen"].get("sparse.weight")) is not None:
        yield Text(
            f"The saved model gives {percent(1 - float(share), 0)} of its weight to a dense model, "
            f"which uses every feature, and {percent(float(share), 0)} to a sparse model, which "
            "uses only the strongest. A dominant dense model suggests small differences in many "
            "connections, and a dominant sparse model large differences in a few."
        )
    selects = findings.selects_features(method)
    index = details.get("feature_stability")
    if selects and details["empty_folds"]:  # the index would mostly measure that
        yield Text(f"No feature was selected in {counted(details['empty_folds'], 'training set')}.")
    elif selects and index is not None:
        overlap = "largely the same" if index > 0.75 else "partly the same"
        yield Text(
            f"The folds selected {overlap if index > 0.4 else 'largely different'} features: "
            f"Nogueira's stability index is {fixed(index, 2)}, where 1 means identical features in "
            "every fold, and 0 no more overlap than expected by chance."
        )
    if grid := list(grid_of(rows_of(findings.results.robustness, method))):
        yield Text(f"The saved model uses {findings.final_parameters(method)}.")
        caption = (
            "How often the inner cross-validation selected each setting. Scattered choices mean "
            "that the data do not favour any one value."
            + f" Summed over {listed(grid[2:])}."
            * (len(grid) > 2)
        )
        yield _choices(findings, method, "Parameters selected", caption)
    rows = rows_of(findings.results.features, method)
    if len(rows) and selects and "test_set" not in findings.summary:
        shares = rows.drop_duplicates(["kind", "region_1", "region_2"])["frequency"]
        bins = min(10, findings.summary["folds"] * findings.summary["repeats"])
        yield Figure(
            f"stability_{method}",
            "Feature stability",
            f"Of the {len(shares):,} features selected at least once, {(shares > 0.5).sum():,} "
            "were selected in more than half of the training sets. Those on the right are "
            "reproducible; those on the left depend on the sample.",
            lambda: plots.plot_stability(rows, method, bins=bins),
        )


def _choices(findings: Findings, method: str, title: str, caption: str) -> Figure:
    table = findings.results.robustness
    return Figure(f"chosen_{method}", title, caption, lambda: plots.plot_choices(table, method))
