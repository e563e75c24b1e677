"""Keeping the Python settings that are meant for a job, such as PYTHONPATH, away from prockeep's own code."""

import os
import sys

# These say where this interpreter and its data are, so another run of it needs them too.
_OF_THE_INSTALLATION = frozenset(
    {"PYTHONHOME", "PYTHONPLATLIBDIR", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYTHONTZPATH"}
    | {"PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"}
)
_INSTALLED_IN = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _foreign_folders() -> set[str]:
    """List the folders of PYTHONPATH. If prockeep was itself found there, as under Nix, so may its dependencies be."""
    given = os.getenv("PYTHONPATH")
    folders = set(map(os.path.abspath, given.split(os.pathsep))) if given else set()
    return set() if _INSTALLED_IN in folders else folders


def ignore_job_settings() -> None:
    """Make this process import nothing from the caller's project. A command calls this before its other imports."""
    foreign = _foreign_folders()
    if sys.path[0] not in foreign | {_INSTALLED_IN} and not sys.flags.safe_path:
        del sys.path[0]  # under `python -m`, the current directory
    sys.path[:] = [each for each in sys.path if each not in foreign]
    if sys.warnoptions:  # with `error`, a dependency's warning would end the command
        import warnings

        warnings.simplefilter("ignore")


def own_environment() -> dict[str, str]:
    """Return this process's environment as prockeep's other processes get it."""
    kept = _OF_THE_INSTALLATION if _foreign_folders() else _OF_THE_INSTALLATION | {"PYTHONPATH"}
    return {name: value for name, value in os.environ.items() if name in kept or not name.startswith("PYTHON")}
