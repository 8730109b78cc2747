"""What an engine's connections tell of those who wait for it."""

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.supervision.clients import Traffic, is_awaited

UNANSWERED, SCRAPER = {"10.0.0.1:4000": Traffic(300, 0)}, {"10.0.0.1:4000": Traffic(300, 60_000)}


@pytest.mark.parametrize(
    ("earlier", "now", "has_statistics", "expected"),
    [
        (UNANSWERED, UNANSWERED, True, True),
        ({}, UNANSWERED, True, False),
        (SCRAPER, SCRAPER, True, False),
        (SCRAPER, SCRAPER, False, True),
    ],
)
def test_a_scraper_that_stays_connected_is_no_waiting_client(earlier, now, has_statistics, expected):
    assert is_awaited(earlier, now, has_statistics=has_statistics) is expected
