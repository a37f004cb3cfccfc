"""Runs the corpus cases in these folders through the installed Python package. check-wheel calls it."""

import sys
from pathlib import Path

import numpy as np
import ulna

sys.path.append(str(Path(__file__).resolve().parents[1] / "corpus"))
import corpus


def at_an_odd_place(array):
    """A copy that is aligned for its type and no further, as a slice of a larger array may be."""
    room = np.empty(array.size + 1, array.dtype)
    room[1:] = array.ravel()
    return room[1:].reshape(array.shape)


def fault(case):
    session = ulna.InferenceSession(case.model)
    names = [tensor.name for tensor in session.get_inputs()]
    for arrays in (case.tensors("input"), map(at_an_odd_place, case.tensors("input"))):
        if found := case.fault(session.run(None, dict(zip(names, arrays, strict=True)))):
            return found
    return None


def main():
    cases = corpus.find(map(Path, sys.argv[1:]))
    faults = [f"{case.name}: {found}" for case in cases if (found := fault(case))]
    print(
        *faults,
        f"{len(cases) - len(faults)} of {len(cases)} models are right, with {ulna.__file__}",
        sep="\n",
    )
    return 0 if cases and not faults else 1


if __name__ == "__main__":
    sys.exit(main())
