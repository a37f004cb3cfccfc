import subprocess
from functools import partial
from pathlib import Path

import pytest
from failing import Failing


@pytest.fixture(scope="session")
def failing(ulna):
    """`failing()` gives a Failing, whose `env` is for one process."""
    if len(ulna.command) > 1:
        pytest.skip("a library cannot be preloaded through an emulator")
    library = ulna.scratch / "failing.so"
    source = Path(__file__).with_name("failing.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, source], check=True)
    is_sanitized = b"__asan_init" in Path(ulna.command[0]).read_bytes()
    return partial(Failing, library, is_sanitized)
