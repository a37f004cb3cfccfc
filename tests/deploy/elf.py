"""A program's file, as readelf shows it."""

import re
import subprocess
from pathlib import Path


def read_elf(program: Path) -> str:
    flags = ["--wide", "--file-header", "--segments", "--dynamic", "--dyn-syms"]
    return subprocess.check_output(["readelf", *flags, program], text=True, env={"PATH": "/usr/bin:/bin"})


def segments(elf: str, kind: str) -> list[tuple[str, int]]:
    """The permissions and the alignment of each."""
    found = re.findall(rf"^ +{kind} +(?:0x\w+ +){{5}}([RWE ]{{3}}) (\w+)$", elf, re.MULTILINE)
    assert found, f"no {kind} segment"
    return [(flags.replace(" ", ""), int(alignment, 0)) for flags, alignment in found]
