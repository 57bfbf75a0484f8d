from threading import Barrier, Event, current_thread

import pytest

from saliq.audits.threads import map_in_threads


def test_work_overlaps_and_its_values_and_progress_come_in_order():
    together, reports = Barrier(3, timeout=60), []

    def work(number, advance):
        advance(0.5)
        together.wait()
        return -number

    def monitor(share):
        reports.append((share, current_thread()))

    assert map_in_threads(work, range(9), 3, monitor) == [-number for number in range(9)]
    shares, threads = zip(*reports, strict=True)
    assert (list(shares), shares[-1], set(threads)) == (sorted(shares), 1, {current_thread()})


def test_an_error_stops_the_other_threads_past_their_own_handlers():
    under_way, handled = Event(), []

    def work(number, advance):
        if number == 0:
            under_way.wait(60)
            raise KeyError(number)
        try:
            under_way.set()
            while True:
                advance(0)
        except Exception:
            handled.append(number)

    with pytest.raises(KeyError):
        map_in_threads(work, range(100), 2, lambda _: None)
    assert not handled
