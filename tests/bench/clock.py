import statistics
import time


def seconds(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def medians(*actions, rounds=3):
    """In turn, so that a busy minute slows them alike."""
    by_round = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*by_round, strict=True)]
