"""Reads the cell arrays and structs of a MATLAB file, whichever its version."""

import warnings
from pathlib import Path
from typing import Any

Variables = dict[str, Any]


def read_variables(path: Path, *names: str) -> Variables:
    """Those of these variables that the file has, or all of them if none is named.

    Cell arrays become lists and structs dictionaries. Axes of length 1 are dropped.
    """
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # It warns of the objects that it cannot read.
        variables: Variables = read_mat(path, names or None)
    return variables
