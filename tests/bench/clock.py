import statistics
import time


def seconds(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def medians(*actions, rounds=3):
    """In turn, so that a busy minute slows them alike."""
    return [statistics.median(own) for own in zip(*([*map(seconds, actions)] for _ in range(rounds)), strict=True)]
