import pandas as pd
import pytest

from bids_app.records.exclusions import UNREADABLE, log_exclusions


def scans(count, kind, cause):
    files = [f"{kind}{k}.txt" for k in range(count)]
    reasons = [f"Its figure is {k}." for k in range(count)]
    return pd.DataFrame({"file": files, "reason": reasons, "kind": kind, "cause": cause})


@pytest.mark.parametrize(("n_damaged", "n_lines"), [(2, 3), (50, 2)])
def test_scans_share_a_line_by_cause_but_a_few_damaged_ones_do_not(caplog, n_damaged, n_lines):
    moved = scans(30, "quality", "Too much motion")
    log_exclusions(pd.concat([moved, scans(n_damaged, "unreadable", UNREADABLE)]))
    assert len(caplog.messages) == n_lines
    assert caplog.messages[0] == (
        "Left out 30 scans (quality0.txt, quality1.txt, quality2.txt and 27 more): Too much "
        "motion. For example, quality0.txt: Its figure is 0."
    )
