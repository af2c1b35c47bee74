"""The names that the labels' sidecar gives to columns and codes. Tables on disk keep the codes."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace

import pandas as pd

from bids_app.formats.tables import fold, same_value
from bids_app.records.provenance import LabelsRecord
from bids_app.records.results import TABLES, Results, Summary
from bids_app.report.words import plain

_OUR_COLUMNS = ("site", "motion", "length", "mean_fd")  # the report has its own words for these
_CLASS_COLUMNS = ("true", "predicted", "class")


class Names:
    def __init__(self, labels: LabelsRecord) -> None:
        self._columns = labels.get("columns", {})
        self._site_column = labels.get("site_column", "site")
        self._motion_column = labels.get("motion_column", "mean_fd")

    def column(self, name: str) -> str:
        if name in _OUR_COLUMNS:
            return name
        return self._columns.get(name, {}).get("long_name", name)

    def role(self, name: str) -> str:
        """`site` or `motion`, if that was read from this column; otherwise its name."""
        roles = {fold(self._site_column): "site", fold(self._motion_column): "motion"}
        return roles.get(fold(name), name)

    def units(self, name: str) -> str:
        return self._columns.get(name, {}).get("units", "")

    def levels(self, column: str, values: Iterable[object]) -> dict[str, str]:
        """The names of those values that have one. None, if two would then read alike."""
        column = self._site_column if column == "site" else column
        known = self._columns.get(column, {}).get("levels", {})
        codes = dict.fromkeys(map(plain, values))
        names = {code: known.get(same_value(code), code) for code in codes}
        if len(set(names.values())) < len(names):
            return {}
        return {code: name for code, name in names.items() if name != code}

    def applied_to(self, results: Results) -> Results:
        """With the classes, sites, subgroups and columns under their names."""
        summary = results.summary
        classes = self.levels(summary["target"], summary.get("classes", []))
        sites = self.levels("site", summary["sites"])
        tables = {name: _with_names(getattr(results, name), classes, sites) for name in TABLES}
        tables["subgroups"] = self._subgroups(results.subgroups)
        networks = {
            method: {classes.get(name, name): mean for name, mean in means.items()}
            for method, means in results.networks.items()
        }
        named = replace(results, summary=self._summary(summary, classes, sites), networks=networks)
        return named.with_tables(tables)

    def _subgroups(self, table: pd.DataFrame) -> pd.DataFrame:
        if table.empty or not self._columns:
            return table
        levels = table.groupby("column")["level"].transform(
            lambda own: _renamed(own, self.levels(str(own.name), own))
        )
        return table.assign(column=table["column"].map(self.column), level=levels)

    def _summary(
        self, summary: Summary, classes: Mapping[str, str], sites: Mapping[str, str]
    ) -> Summary:
        summary = deepcopy(summary)
        summary["target"] = self.column(summary["target"])
        summary["sites"] = [sites.get(site, site) for site in summary["sites"]]
        if "classes" in summary:
            summary["classes"] = [classes.get(name, name) for name in summary["classes"]]
        if "positive_class" in summary:
            summary["positive_class"] = summary["classes"][-1]
        lists_of_columns = [
            summary["covariates"],
            summary.get("subgroups", []),
            summary.get("clinical_predictors", []),
        ]
        if matching := summary.get("matching"):
            # A covariate may be the very column that site or motion was read from.
            on = matching["on"]
            matching["on"] = [c for c in on if self.role(c) == c or self.role(c) not in on]
            lists_of_columns.append(matching["on"])
        if tests := summary.get("edge_tests"):
            lists_of_columns.append(tests["adjusted_for"])
            if "sample" in tests:
                sizes = tests["sample"]["people_by_class"].items()
                tests["sample"]["people_by_class"] = {classes.get(c, c): n for c, n in sizes}
        for columns in lists_of_columns:
            columns[:] = map(self.column, columns)
        return summary


def _with_names(
    table: pd.DataFrame, classes: Mapping[str, str], sites: Mapping[str, str]
) -> pd.DataFrame:
    if not classes and not sites:
        return table
    names = dict.fromkeys(_CLASS_COLUMNS, classes) | {"site": sites}
    renamed = {
        column: _renamed(table[column], names[column])
        for column in names
        if column in table and names[column]
    }
    headers = {
        f"{kind}_{code}": f"{kind}_{name}"
        for kind in ("score", "probability")
        for code, name in classes.items()
    }
    return table.assign(**renamed).rename(columns=headers)


def _renamed(values: "pd.Series[str]", names: Mapping[str, str]) -> "pd.Series[str]":
    return values.map({value: names.get(plain(value), value) for value in values.dropna().unique()})
