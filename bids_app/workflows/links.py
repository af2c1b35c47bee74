"""Links between the group reports and the participants' pages of one output folder."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from bids_app.outputs.files import write
from bids_app.records.provenance import Provenance
from bids_app.report.files import REPORT
from bids_app.report.links import with_group_links


def participant_pages(root: Path, about: Provenance) -> dict[str, Path]:
    """Each `participant_id`'s page: of several, the one that best matches atlas and denoising."""
    atlas = re.sub("[^A-Za-z0-9]", "", about.get("atlas", {}).get("name", ""))
    denoise = re.sub("[^a-z0-9]", "", about.get("signal", {}).get("denoise", ""))

    def match_quality(page: Path) -> tuple[bool, bool, int, str]:
        same_atlas = f"_atlas-{atlas}_" in page.name
        same_denoising = f"_desc-{denoise}" in page.name.lower()
        return same_atlas, same_denoising, -len(page.name), page.name

    # A person's best match comes last, and so replaces their other pages.
    pages = sorted(root.glob("sub-*_atlas-*_desc-*.html"), key=match_quality)
    return {page.name.partition("_")[0]: page for page in pages}


def url(target: Path, folder: Path) -> str:
    return quote(Path(os.path.relpath(target, folder)).as_posix())


def group_reports(root: Path) -> dict[str, str]:
    """The URL of each analysis's report, relative to a participant's page."""
    reports = sorted(root.glob(f"group/[!.]*/{REPORT}"))
    return {path.parent.name: url(path, root) for path in reports}


def link_back(root: Path, pages: Iterable[Path]) -> None:
    """Bring these pages' links up to date, without drawing them again."""
    reports = group_reports(root)
    for path in pages:
        page = path.read_bytes()
        linked = with_group_links(page, reports)
        if linked != page:
            write({path: linked})
