"""Clients that ask without a pause and never retry, as a count of what an operation costs."""

import contextlib
import threading

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Unproven


@contextlib.contextmanager
def counted(ask, clients, pause=0.2):
    """`ask` is given a number, and returns True or what went wrong."""
    outcomes, over = [], threading.Event()

    def keep_asking():
        while not over.wait(pause):
            try:
                outcomes.append(ask(len(outcomes)))
            except Unproven as failure:
                outcomes.append(str(failure))

    threads = [threading.Thread(target=keep_asking) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield outcomes
    finally:
        over.set()
        for thread in threads:
            thread.join()
    assert len(outcomes) >= clients


def lost(outcomes):
    return [outcome for outcome in outcomes if outcome is not True]


@contextlib.contextmanager
def none_lost(ask, clients):
    with counted(ask, clients) as outcomes:
        yield outcomes
    assert lost(outcomes) == [], lost(outcomes)
