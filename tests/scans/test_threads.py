"""When a turn lets its process take other work."""

import threading

import pytest

from scans.work import threads


@pytest.mark.parametrize("keeps_process", [False, True])
def test_an_idle_turn_gives_up_its_process_unless_it_asked_to_keep_it(keeps_process):
    task_returned = threading.Event()
    turn_ended = threading.Event()

    def turn():
        if keeps_process:
            threads.keep_process()
        task_returned.wait(1 if keeps_process else 60)
        turn_ended.set()

    threads.run_until_it_waits(turn)
    assert turn_ended.is_set() == keeps_process
    task_returned.set()
