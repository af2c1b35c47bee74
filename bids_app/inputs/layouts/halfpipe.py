"""HALFpipe: tables without a header in `func/task-*`, one for each `feature-` and atlas."""

import re

SIGNATURE = re.compile(r"_feature-[^_]+_(.+_)?(timeseries|desc-correlation_matrix)\.(tsv|txt)$")
NETWORK_STEM = r".*_desc-correlation_matrix"
COVARIANCE_STEM = r".*_desc-covariance_matrix"
QUALITY_FIELDS = {"FDMean": "mean_fd", "DummyScans": "dummy_scans"}
