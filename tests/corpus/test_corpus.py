"""Every corpus case, on the reference and on this CPU's kernels.

ULNA_TEST_ORACLE names another build whose reference gives the expected bits: a native one, for an
emulated run.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness.program import environment

FOLDERS = ["tflite-models", "onnx-models", "tflite-ops", "onnx-ops", "graphdef", "pooling", "reported"]


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("folder", FOLDERS)
def test_folder(ulna, corpus, folder, backend):
    command = [sys.executable, Path(__file__).with_name("check-corpus"), corpus / folder]
    command += ["--ulna", shlex.join(ulna.command), "--backend", backend]
    if backend != "reference":
        command += ["--identical-to", "reference", "--oracle", os.environ.get("ULNA_TEST_ORACLE", "")]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    if done.returncode != 0:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
