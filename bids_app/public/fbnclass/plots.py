"""Makes `fbnclass.plots` the very module that holds the code."""

import sys

from bids_app.report import plots

sys.modules[__name__] = plots
