import subprocess
from functools import partial
from pathlib import Path

import pytest
from failing import Failing


@pytest.fixture(scope="session")
def preloadable(ulna):
    """`preloadable(name)` builds NAME.c, and gives the library."""
    if len(ulna.command) > 1:
        pytest.skip("a library cannot be preloaded through an emulator")

    def build(name):
        library, source = ulna.scratch / f"{name}.so", Path(__file__).with_name(f"{name}.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, source], check=True)
        return library

    return build


@pytest.fixture(scope="session")
def failing(ulna, preloadable):
    """`failing()` gives a Failing, whose `env` is for one process."""
    is_sanitized = b"__asan_init" in Path(ulna.command[0]).read_bytes()
    return partial(Failing, preloadable("failing"), is_sanitized)
