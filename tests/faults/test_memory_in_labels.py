"""Each allocation fails in turn while a labels file is read, in the forms that libraries parse."""

import shutil

import pytest
from failing import rigged_daemon
from serving import save, times
from test_memory_in_loads import SEEDS, sweep_loads


@pytest.mark.parametrize("name", ["data.yaml", "literal.txt"])
def test_a_load(ulna, failing, tmp_path, name):
    save(tmp_path / "model.json", times(2))
    shutil.copy(SEEDS / "labels" / name, tmp_path / "labels.txt")
    with rigged_daemon(ulna, failing, tmp_path) as (daemon, faults):
        sweep_loads(daemon, faults, tmp_path, [2])
