"""Code that a pickle names but does not hold: whose it is, and what tells one version of it from another."""

import sys
import sysconfig
from functools import cache
from hashlib import sha256
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from regretlab.oracles.conic.solvers import SOLVERS

SCRIPTS = ("__main__", "__mp_main__")  # The running script, and its name in a child process.
_FOLDERS = ("convex", "oracles", "algorithms", "adversaries", "games", "analysis", "papers", "readers")
_NUMERICS = ("regretlab", "numpy", "scipy", "numba", "cvxpy", *SOLVERS)
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


@cache
def library_digest() -> str:
    """A hash of the library's source, and of the versions of Python and of the packages that compute for it."""
    files = sorted(_location("regretlab").glob("*.py"))
    for folder in _FOLDERS:
        files += sorted(_location(f"regretlab.{folder}").rglob("*.py"))
    source = [sha256(file.read_bytes()).hexdigest() for file in files]
    versions = [metadata.version(package) for package in _NUMERICS]
    return sha256(repr([sys.version_info[:2], versions, source]).encode()).hexdigest()


def version(module: str) -> str | None:
    """What changes whenever an installed module does. It is None for a user's own module, or an unknown one."""
    package = module.partition(".")[0]
    if package in (*_NUMERICS, "cloudpickle"):  # The library's digest has the first; the last only carries code.
        return ""
    if package in SCRIPTS:
        return None
    try:
        location = _location(package)
    except (ImportError, ValueError):
        return None
    if {"site-packages", "dist-packages"} & set(location.parts):
        # Part of a namespace package may lie elsewhere.
        file = getattr(sys.modules.get(module), "__file__", None)
        return _files_digest(location) if Path(file or location).is_relative_to(location) else None
    # A user's own code.py or numbers/ may hide the standard one.
    is_source = location.suffix == ".py" or (location / "__init__.py").exists()
    if package in sys.stdlib_module_names and (location.is_relative_to(_STANDARD_LIBRARY) or not is_source):
        return ""
    return None


def is_own_source(module: str) -> bool:
    """Whether this is a loaded module of the user's own, written in Python."""
    if module not in sys.modules or version(module) is not None:
        return False
    file = getattr(sys.modules[module], "__file__", None)
    return file is None or file.endswith(".py")


def _location(name: str) -> Path:
    """A package's folder or a module's file, found without running it."""
    spec = find_spec(name)
    if spec is None:
        raise ModuleNotFoundError(name)
    return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))


@cache
def _files_digest(location: Path) -> str:
    """A hash of the files' sizes and dates. A user's package is often installed again under the same version."""
    files = [file for file in [location, *sorted(location.rglob("*"))] if "__pycache__" not in file.parts]
    marks = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    return sha256(repr(marks).encode()).hexdigest()
