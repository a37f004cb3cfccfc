"""For the tests of settings that change while the daemon runs."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import Daemon
from samples import noise, saved
from serving import metric

PICTURE = saved(noise(16, 16))

# With these, serving.DETECTOR finds so many objects.
NONE, ONE, TWO = "min_score = 0.9\n", "min_score = 0.5\n", "min_score = 0.1\n"


def found(daemon: Daemon, model: str = "m") -> int:
    return len(daemon.infer(PICTURE, model=model).ok()["detections"])


def wait_to_find(daemon: Daemon, count: int, model: str = "m") -> None:
    daemon.wait_until(lambda: found(daemon, model) == count, f"{count} detections", seconds=60)


def loads(daemon: Daemon, model: str = "m") -> float:
    return metric(daemon, f'ulna_model_loads_total{{model="{model}",result="ok"}}')


def entry(daemon: Daemon, model: str = "m") -> Any:
    """What /models says of it, or an empty dictionary."""
    return next((one for one in daemon.get("/models").ok()["models"] if one["name"] == model), {})


def wait_for_reason(daemon: Daemon, words: str, model: str = "m") -> str:
    daemon.wait_until(lambda: words in entry(daemon, model).get("reason", ""), f"'{words}'", seconds=60)
    return str(entry(daemon, model)["reason"])


def replace(path: Path, text: str) -> Path:
    """By a rename, so that no half of it is ever seen."""
    hidden = path.with_name(".new")
    hidden.write_text(text)
    return hidden.rename(path)


@contextmanager
def meanwhile(request: Callable[[], object], clients: int = 2) -> Iterator[set[object]]:
    """Repeats a request throughout the block, and collects what it returns. None of them may fail."""
    answers: set[object] = set()
    is_over = threading.Event()

    def repeat() -> None:
        while not is_over.wait(0.002):
            answers.add(request())

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(repeat) for _ in range(clients)]
        try:
            yield answers
        finally:
            is_over.set()
        for client in running:
            client.result()
