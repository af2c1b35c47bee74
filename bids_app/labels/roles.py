"""Finds the columns that hold the site, the head motion and the family, where none was named."""

import re
from collections import Counter

from bids_app.formats.tables import fold
from bids_app.labels.families import names_families
from bids_app.labels.source import LabelSource

SURELY_A_SITE = re.compile(r"(scan|study|imaging|mri)?(site|scanner|cent(er|re))(id|name|code|no)?")
# These may not be the site to hold out, but their numbers are names all the same.
NAMES_SITES = re.compile(
    r"(scan|scanning|study|imaging|mri?|acq|acquisition|recruitment|collection|data|clinical)?"
    r"(site|scanner|cent(er|re)|hospital|clinic|institution|batch|cohort|dataset)"
    r"(id|name|code|no|nr|num|number|index|label|model|type)?"
)
LIKE_A_SITE = re.compile(r"site|scanner|cent(er|re)|institut|hospital", re.I)
MEAN_FD = re.compile(r"(mean|avg)(fd|framewisedisplacement)(power)?|(fd|framewisedisplacement)mean")
# These need not be Power's displacement, which --max-mean-fd is set for. The first is ABIDE's.
OTHER_MOTION = re.compile(r"funcmeanfd|meanfd(jenkinson|vandijk)|(rel)?meanrms(motion)?")


def find_site_column(source: LabelSource, target: str) -> str | None:
    """`site`, or the one other column that can mean nothing else."""
    if source.find("site"):
        return "site"
    names = [
        name
        for name in source.names()
        if SURELY_A_SITE.fullmatch(fold(name)) and fold(name) != fold(target)
    ]
    return names[0] if len(names) == 1 else None


def names_sites(column: str) -> bool:
    return NAMES_SITES.fullmatch(fold(column)) is not None


def likely_site_columns(source: LabelSource) -> list[str]:
    """Those to suggest: named somewhat like a site, with a few values that many rows share."""
    likely = []
    for name in filter(LIKE_A_SITE.search, source.names()):
        counts = Counter(source.examples(name))
        if 1 < len(counts) <= counts.total() / 2:
            likely.append(name)
    return likely


def find_motion_column(source: LabelSource) -> str | None:
    for pattern in (MEAN_FD, OTHER_MOTION):
        for name in source.names():
            if pattern.fullmatch(fold(name)):
                return name
    return None


def is_mean_fd(name: str) -> bool:
    return MEAN_FD.fullmatch(fold(name)) is not None


def find_family_column(source: LabelSource) -> str | None:
    return next((name for name in source.names() if names_families(name, source.all_values)), None)
