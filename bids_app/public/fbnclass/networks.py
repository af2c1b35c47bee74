"""Makes `fbnclass.networks` the very module that holds the code."""

import sys

from bids_app import networks

sys.modules[__name__] = networks
