import importlib
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build(ulna):
    """The folder that the program under test was built in."""
    return Path(ulna.command[-1]).resolve().parent


@pytest.fixture(scope="session")
def package(build):
    """The Python package `ulna`, which tests/run builds."""
    sys.path.insert(0, str(build / "python"))
    return importlib.import_module("ulna")
