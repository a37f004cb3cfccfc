"""A Debian root under real systemd, in a container with a network of its own. It needs root."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness.program import TIMEOUT

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}


def wait_until(probe: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not probe():
        assert time.monotonic() < deadline, f"waited too long for {what}"
        time.sleep(0.1)


class Machine:
    def __init__(self, root: Path, init: int) -> None:
        self.root = root
        self._init = init

    def __call__(self, script: str, *, may_fail: bool = False) -> str:
        """What a shell script prints there. It stops at the first command that fails."""
        spaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd"]
        command = ["nsenter", f"--target={self._init}", *spaces, "sh", "-ec", script]
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=ENVIRONMENT,
            timeout=TIMEOUT,
        )
        assert may_fail or done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}{self.journal()}"
        return done.stdout.strip()

    def journal(self) -> str:
        return self("journalctl --unit ulna --lines 30", may_fail=True)

    def service(self, key: str) -> str:
        return self(f"systemctl show --value --property {key} ulna.service")

    def curl(self, arguments: str) -> Any:
        return json.loads(self(f"curl --silent --show-error {arguments}"))


@contextmanager
def own_cgroups() -> Iterator[list[Path]]:
    """Fresh ones below ours in the hierarchies that systemd manages. The host need not run systemd."""
    mounts = Path("/sys/fs/cgroup")
    unified = mounts / "unified" if (mounts / "unified").exists() else mounts
    made = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, name, ours = line.split(":", 2)
        if hierarchy := {"": unified, "name=systemd": mounts / "systemd"}.get(name):
            made.append(Path(f"{hierarchy}{ours}", f"ulna-test-{os.getpid()}"))
            made[-1].mkdir()
    try:
        yield made
    finally:
        for cgroup in made:
            for folder in sorted(cgroup.glob("**/"), reverse=True):
                folder.rmdir()


def find_init(nspawn: subprocess.Popen[bytes]) -> int | None:
    assert nspawn.poll() is None, "systemd-nspawn failed"
    children = subprocess.run(["pgrep", f"--parent={nspawn.pid}", "--exact", "systemd"], capture_output=True)
    return int(children.stdout) if children.stdout else None


@contextmanager
def booted(root: Path) -> Iterator[Machine]:
    with ExitStack() as stack:
        cgroups = stack.enter_context(own_cgroups())

        def enter_cgroups() -> None:
            for cgroup in cgroups:
                (cgroup / "cgroup.procs").write_text("0")

        options = ["--register=no", "--keep-unit", "--private-network", "--link-journal=no", "--console=pipe"]
        nspawn = subprocess.Popen(
            ["systemd-nspawn", "--quiet", f"--directory={root}", *options, "--boot"],
            stdin=subprocess.DEVNULL,
            preexec_fn=enter_cgroups,
        )
        stack.callback(nspawn.wait, TIMEOUT)
        stack.callback(nspawn.send_signal, signal.SIGTERM)
        wait_until(lambda: find_init(nspawn), "systemd")
        machine = Machine(root, find_init(nspawn) or 0)
        state = "systemctl is-system-running --wait"
        wait_until(lambda: machine(state, may_fail=True) in ("running", "degraded"), "the boot")
        yield machine
