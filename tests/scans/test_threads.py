"""When a turn lets its process take other work."""

import threading

import pytest

from scans.work import threads


@pytest.mark.parametrize("reads_a_source", [False, True])
def test_an_idle_turn_gives_up_its_process_only_if_it_reads_a_source(reads_a_source):
    task_returned = threading.Event()
    turn_ended = threading.Event()

    def turn():
        if reads_a_source:
            threads.may_wait_on_a_source()
        task_returned.wait(60 if reads_a_source else 1)
        turn_ended.set()

    threads.run_until_it_waits(turn)
    assert turn_ended.is_set() != reads_a_source
    task_returned.set()
