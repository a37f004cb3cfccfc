"""Recurrent state between requests."""

import pytest
from samples import tensor
from serving import (
    SPIN,
    at_once,
    enqueue,
    first,
    folder_of,
    layer,
    metric,
    occupied,
    receive,
    save,
    settings,
    total,
    wait_for_metric,
)


def step(daemon, sequence, x, **flags):
    return daemon.infer([x], model="total", sequence_id=sequence, **{f"sequence_{key}": 1 for key in flags})


@pytest.fixture
def start(serve, tmp_path):
    return lambda **keys: serve(
        folder_of(tmp_path, total=total(), other=total(), spin=SPIN), env=settings(**keys)
    )


def test_interleaved_sequences_give_what_each_gives_alone(start):
    daemon = start(workers=3)

    def run(client):
        return [
            first(step(daemon, f"s{client}", client + 1, **({} if i else {"start": 1})))[0] for i in range(12)
        ]

    assert at_once(6, run) == [[(client + 1) * (2 ** (i + 1) - 1) for i in range(12)] for client in range(6)]
    assert first(daemon.infer([5], model="total")) == first(daemon.infer([5], model="total")) == [5]


def test_a_sequence_runs_in_order_of_arrival_whatever_the_priority(start):
    daemon = start(workers=1)
    with occupied(daemon):
        options = ["sequence_start=1", "priority=3", "priority=2", "priority=1&sequence_end=1"]
        clients = [
            enqueue(daemon, f"/infer?model=total&sequence_id=7&{o}", [i + 1]) for i, o in enumerate(options)
        ]
    assert [first(receive(client)) for client in clients] == [[1], [4], [11], [26]]


def test_start_and_end(start):
    daemon = start()
    assert "needs sequence_start" in step(daemon, 1, 1).error(400)
    assert first(step(daemon, 1, 1, start=1)) == first(step(daemon, 1, 1, start=1)) == [1]
    daemon.infer([1], model="other", sequence_id=1).error(400)
    daemon.infer([1, 2], model="total", sequence_id=1, sequence_end=1).error(400)
    assert first(step(daemon, 1, 1, end=1)) == [3]
    step(daemon, 1, 1).error(400)
    assert "without a sequence_id" in step(daemon, 0, 1, start=1).error(400)
    assert metric(daemon, "ulna_sequences") == 0


def test_a_refused_start_leaves_the_open_state(start):
    daemon = start(max_sequences=1)
    step(daemon, 1, 1, start=1).ok()
    daemon.infer([1, 2], model="total", sequence_id=1, sequence_start=1).error(400)
    assert first(step(daemon, 1, 1)) == [3]


def test_sequences_are_bounded_in_number(start):
    daemon = start(max_sequences=2)
    assert [step(daemon, name, 1, start=1).status for name in "abac"] == [200, 200, 200, 503]
    step(daemon, "a", 1, end=1).ok()
    step(daemon, "c", 1, start=1).ok()


def test_an_idle_sequence_is_dropped(start):
    daemon = start(sequence_timeout="100 ms")
    step(daemon, "a", 1, start=1).ok()
    wait_for_metric(daemon, "ulna_sequences", 0)
    assert "0.1 s" in step(daemon, "a", 1).error(400)


def test_a_sequence_stays_on_its_version(serve, tmp_path):
    save(tmp_path / "total/1/model.json", total())
    daemon = serve(tmp_path)
    step(daemon, "old", 1, start=1).ok()
    save(tmp_path / "total/2/model.json", total(start=100))
    daemon.wait_for_log("'total' version 2")
    assert first(step(daemon, "new", 1, start=1)) == [201]
    answer = step(daemon, "old", 1).ok()
    assert (answer["model_version"], answer["outputs"][0]["data"]) == ("1", [3])


def test_the_settings_pair_an_input_with_an_output(serve, tmp_path):
    graph = {
        "inputs": [tensor("h", "FP32", [-1]), tensor("x", "FP32", [1])],
        "layers": [layer("add", "h", "x", to="hn"), layer("mul", "hn", 10, to="y")],
        "outputs": ["hn", "y"],
    }
    (tmp_path / "ulna.conf").write_text("[model total]\nstate = h=hn\n")
    daemon = serve(folder_of(tmp_path, total=graph), "--config", tmp_path / "ulna.conf")
    assert [first(step(daemon, 1, 1, start=1)), first(step(daemon, 1, 2))] == [[10], [30]]
    assert "sequence_batching" in daemon.get("/v2/models/total/config").ok()
