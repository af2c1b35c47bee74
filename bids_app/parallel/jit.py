"""How inner loops are compiled, and where the machine code is kept."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite.binding import get_host_cpu_features
from numba import config, njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator, NullCache

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

X86_64_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")

# The cache is pickled, so reading it raises these if it names a class that has since been renamed.
STALE_CACHE_ERRORS = (ImportError, AttributeError)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads share the work.

    Sums may be reordered so that they vectorise; NaN and infinity keep their meaning. Kernels
    are inlined in their callers, or cached code would round otherwise than freshly compiled code.
    """
    fast = {"reassoc", "contract", "nsz", "arcp"}
    compiled = njit(nogil=True, fastmath=fast, error_model="numpy", forceinline=True)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _WritableCache(FunctionCache):  # type: ignore[misc]
    """numba watches only a kernel's own file, and would keep old copies of those that it calls."""

    def _index_key(self, signature: object, codegen: object) -> object:
        return super()._index_key(signature, codegen), _kernels_beside(self._py_func)

    def save_overload(self, signature: object, compiled: object) -> None:
        """numba reads the index before it adds to it, so a stale index must be emptied first."""
        try:
            super().save_overload(signature, compiled)
        except STALE_CACHE_ERRORS:
            self.flush()
            super().save_overload(signature, compiled)


class _ReadOnlyCache(_WritableCache):
    """The package's `__pycache__`. numba itself will not read a folder that it cannot write."""

    class _Locator(InTreeCacheLocator):  # type: ignore[misc]
        def ensure_cache_path(self) -> None:
            pass

    _impl_class = type("_Impl", (CompileResultCacheImpl,), {"_locator_classes": [_Locator]})


class _Cache(NullCache):  # type: ignore[misc]
    """Reads what the install came with, and keeps the rest wherever numba can write, if at all."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        _kernels_beside(function)  # now, while the files are those that were imported

    def load_overload(self, signature: object, context: object) -> object:
        for kind in (_ReadOnlyCache, _WritableCache):
            # numba raises RuntimeError if no folder can be written.
            with suppress(OSError, RuntimeError, *STALE_CACHE_ERRORS):
                if compiled := kind(self._function).load_overload(signature, context):
                    return compiled
        _announce_once()
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            _WritableCache(self._function).save_overload(signature, compiled)
        except (OSError, RuntimeError):
            _warn_once()


def _kernels_beside(function: Callable[..., Any]) -> str:
    return _digest(Path(function.__code__.co_filename).parent)


@cache
def _digest(folder: Path) -> str:
    """Of the files in a folder that hold kernels. A kernel calls none outside its folder."""
    sources = (path.read_bytes() for path in sorted(folder.glob("[!.]*.py")))
    return sha256(b"".join(source for source in sources if b"@kernel" in source)).hexdigest()


@cache
def _announce_once() -> None:
    log.info("Compiling inner loops. After an install, that adds up to a minute, once.")


@cache
def _warn_once() -> None:
    log.warning(
        "Compiled code cannot be saved, so each run will spend time on compiling it again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write to."
    )


def _generic_cpu() -> str:
    """An image is compiled for two kinds of CPU, since it cannot know those that it will meet."""
    features = get_host_cpu_features()
    return "x86-64-v3" if all(features.get(name) for name in X86_64_V3) else "generic"


if os.environ.get("FBNCLASS_GENERIC_CPU") and config.CPU_NAME is None:
    config.CPU_NAME, config.CPU_FEATURES = _generic_cpu(), ""
