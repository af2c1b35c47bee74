"""C-PAC: AFNI's tables, one for each `reg-` and atlas, beside images named as fMRIPrep's are."""

import re
from pathlib import Path

import pandas as pd

from bids_app.inputs.text_grid import read_text_grid
from bids_app.records.confounds import Confounds

SIGNATURE = re.compile(r"_desc-Mean(-\d+)?_timeseries\.1D$|_atlas-.+_correlations\.(tsv|csv)$")
NETWORK_STEM = r"sub-.*_correlations"
# The second name is that of older versions.
MOTION = re.compile(r"_(desc-FDPower_motion|framewise-displacement-power)\.1D$")


def read_motion(path: Path) -> Confounds:
    displacement = read_text_grid(path).values[:, 0]
    return Confounds(path, pd.DataFrame({"framewise_displacement": displacement}))
