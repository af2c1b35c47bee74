"""The command as text that runs when it is pasted into a fresh terminal."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def command_text(arguments: Sequence[str], folders: Sequence[Path]) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([*_program(folders), *arguments])


def _program(folders: Sequence[Path]) -> list[str]:
    if "FBNCLASS_IMAGE" not in os.environ:
        script = shutil.which("fbnclass", path=Path(sys.executable).parent)
        return [script] if script else [sys.executable, "-P", "-m", "bids_app"]
    for runtime in ("apptainer", "singularity"):
        if image := os.environ.get(f"{runtime.upper()}_CONTAINER"):
            return [runtime, "run", "--cleanenv", "--bind", ",".join(map(str, folders)), image]
    # Only this container knows the folders by these paths. Docker names its host after it.
    return ["docker", "exec", socket.gethostname(), "fbnclass"]
