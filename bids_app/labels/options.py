"""The Labels options, as typed. Light enough for the parser to import."""

from dataclasses import dataclass

MATCH_WORDS = ("site", "motion", "length", "none")
LABEL_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx", ".xlsm", ".xls", ".sav")


@dataclass(frozen=True)
class LabelOptions:
    labels: str | None = None  # a path, or `folders`; None: look for participants.tsv
    sheet: tuple[str, ...] = ()  # of a workbook; empty: those that hold labels
    label_pattern: str | None = None
    id_column: str | None = None
    participant_column: str | None = None
    target: str = "group"
    include: tuple[str, ...] = ()  # conditions, such as age<18
    classes: tuple[str, ...] = ()  # VALUE, or NAME=VALUE,VALUE
    positive_class: str | None = None
    site_column: str | None = None  # None: `site`, if the table has it
    motion_column: str | None = None  # None: `mean_fd` or the like, if the table has it
    group_column: str | None = None  # None: `family_id` or the like
    na_values: tuple[str, ...] = ()  # besides those that always mean missing
    test_set: str | None = None  # a condition, such as release=test
    subgroups: tuple[str, ...] = ()
    clinical_predictors: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    match: tuple[str, ...] = ()  # any of MATCH_WORDS, or columns
    regress: bool = False  # the target is a number, not a class

    @property
    def match_columns(self) -> list[str]:
        return [name for name in self.match if name.lower() not in MATCH_WORDS]


# These say where the labels are and how their rows match the files. The others say what they mean.
MATCHING_OPTIONS = ("labels", "sheet", "label_pattern", "id_column", "participant_column")
