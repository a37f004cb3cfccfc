"""The man page and the bash completion say what --help says, and `cmake --install` puts them in place."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import optional
from harness.program import ROOT

MANUAL = ROOT / "deploy" / "manual"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


@pytest.fixture(scope="module")
def flags(ulna):
    """For each command, its flags and the kind of value that each takes, if any."""
    commands = re.findall(r"^  (\w+) ", ulna("--help").stdout, re.MULTILINE)
    assert "serve" in commands
    pattern = re.compile(r"^  (--\S+) (\S*)", re.MULTILINE)
    return {command: dict(pattern.findall(ulna(command, "--help").stdout)) for command in commands}


def offers(line, folder=ROOT):
    """What Tab offers at the end of the line."""
    if not BASH_COMPLETION.exists():
        optional.missing("bash-completion")
    script = """
        source "$1"; source "$2"; COMP_LINE=$3 COMP_POINT=${#3}; shift 3
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _ulna; printf '%s\\n' "${COMPREPLY[@]}"
    """
    words = re.split(" |(=)", line)  # As bash splits them.
    words = [word for word in words if word is not None]
    command = ["bash", "-c", script, "bash", BASH_COMPLETION, MANUAL / "ulna.bash", line, *words]
    return set(subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.split())


def test_the_man_page_has_each_command_s_flags_and_no_others(flags):
    def tags(section):
        return set(re.findall(r"--[\w-]+", " ".join(re.findall(r"^\.TP\n(.*)", section, re.MULTILINE))))

    sections = re.split(r"^\.S[HS] ", (MANUAL / "ulna.1").read_text().replace("\\-", "-"), flags=re.MULTILINE)
    (common,) = (tags(section) for section in sections if section.startswith("COMMON FLAGS"))
    listed = {text.split()[1]: tags(text) | common for text in sections if text.startswith("ulna ")}
    assert listed == {command: set(own) for command, own in flags.items()}


def test_the_completion_has_each_command_s_flags_and_no_others(flags):
    assert offers("ulna ") == {*flags, "--help", "--version"}
    for command, own in flags.items():
        assert offers(f"ulna {command} --") == set(own)


def test_the_completion_knows_which_flags_take_what(flags, tmp_path):
    (tmp_path / "m.onnx").touch()
    (tmp_path / "notes.txt").touch()
    (tmp_path / "out").mkdir()
    models, files = {"m.onnx", "out"}, {"m.onnx", "notes.txt", "out"}
    assert offers("ulna serve ", tmp_path) == models
    assert offers("ulna run --backend=ne") == {"neon"}
    for flag, value in {flag: value for own in flags.values() for flag, value in own.items()}.items():
        offered = offers(f"ulna run {flag} ", tmp_path)
        if not value:
            assert offered == models, flag
        elif value.endswith("FILE"):
            assert offered == files, flag
        elif value == "DIR":
            assert offered == {"out"}, flag
        elif "|" in value:
            assert offered == set(value.split("|")), flag
        else:
            assert not offered & files, flag


def test_an_install_stays_within_its_prefix(ulna, tmp_path):
    build = Path(ulna.command[-1]).parent
    if not (build / "cmake_install.cmake").exists():
        optional.missing("cmake_install.cmake", "is not beside the program under test")
    command = [optional.program("cmake"), "--install", build, "--prefix", "/opt/ulna"]
    subprocess.run(command, env={"DESTDIR": tmp_path}, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["opt"]
    prefix = tmp_path / "opt" / "ulna"
    for name in ("bin/ulna", "share/man/man1/ulna.1", "share/bash-completion/completions/ulna"):
        assert (prefix / name).is_file()
    example = prefix / "share" / "ulna" / "digits"
    assert ulna.json("run", example, "--input", example / "samples" / "7.png")["classes"][0]["label"] == "7"
