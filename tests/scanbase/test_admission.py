from scanbase.admission import MAX_UNFINISHED, Queue


def arrive(queue, credential, times=1):
    tickets = [queue.open(credential) for _ in range(times)]
    for ticket in tickets:
        queue.join(ticket)
    return tickets


def served(tickets):
    return [ticket.turn.done() for ticket in tickets]


def queue_of(places, share, **owners):
    queue = Queue(places=places, share=share)
    for credential, owner in owners.items():
        queue.recognise(credential, owner)
    return queue


def test_a_person_has_one_share_however_many_tokens_they_use():
    queue = queue_of(4, 2, first="ann", second="ann", other="bo")
    anns = arrive(queue, "first", 2) + arrive(queue, "second")
    assert served(anns + arrive(queue, "other")) == [True, True, False, True]
    queue.close(anns[0])
    assert served(anns[2:]) == [True]


def test_made_up_credentials_share_until_their_owner_is_known():
    queue = queue_of(4, 2, known="ann")
    strangers = [ticket for name in "abc" for ticket in arrive(queue, name)]
    assert served(strangers + arrive(queue, "known")) == [True, True, False, True]
    queue.recognise("a", "bo")
    assert served(strangers) == [True, True, True]


def test_a_free_place_goes_to_whoever_has_the_fewest():
    queue = queue_of(2, 2, a="ann", b="bo")
    anns = arrive(queue, "a", 3)
    bos = arrive(queue, "b")
    assert served(bos) == [False]
    queue.close(anns[0])
    assert served(anns[2:] + bos) == [False, True]


def test_one_that_gives_up_waiting_takes_no_place():
    queue = queue_of(1, 1)
    first, gone, last = arrive(queue, "a", 3)
    queue.close(gone)
    assert served([last]) == [False]
    queue.close(first)
    assert served([last]) == [True]


def test_a_person_is_turned_away_past_so_many_unfinished_requests():
    queue = queue_of(1, 1, first="ann", second="ann")
    tickets = arrive(queue, "first", MAX_UNFINISHED)
    assert queue.open("second") is None
    assert queue.open("other")
    queue.close(tickets[0])
    assert queue.open("second")
