"""What a test needs and a machine may lack: Python packages, programs and data.

Without one of these the test is skipped. CI sets ULNA_TEST_MAY_LACK to the names that it does not install,
separated by spaces. Anything else that is missing then fails, so that no test drops out of CI unnoticed.
"""

import importlib
import importlib.util
import os
import shutil
import sys
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import pytest


def is_required(name: str) -> bool:
    may_lack = os.environ.get("ULNA_TEST_MAY_LACK")
    return may_lack is not None and name not in may_lack.split()


def missing(name: str, cause: str = "is not installed") -> NoReturn:
    """Skips the test, or its whole file if that is being imported. Fails instead if `name` is required."""
    if is_required(name):
        pytest.fail(f"{name} {cause}, and ULNA_TEST_MAY_LACK does not list it", pytrace=False)
    pytest.skip(f"{name} {cause}", allow_module_level=True)


def require_package(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        missing(name)


def module(name: str) -> ModuleType:
    """Imports it. Only an absent package is a cause to skip: one that cannot be imported is an error."""
    require_package(name.partition(".")[0])
    return importlib.import_module(name)


def program(name: str) -> str:
    """Its path. The virtual environment and /usr/sbin are searched too, as PATH often lacks them."""
    folders = [str(Path(sys.executable).parent), *os.get_exec_path(), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(name)
