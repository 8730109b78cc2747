"""A fleet of services with nothing to change. The engines are stand-ins, as ten real ones do not fit the lab."""

import functools

import standin
from clock import medians
from nodes import changes_in


def test_ten_services_against_one(lab_to_ruin, record):
    lab = lab_to_ruin
    standin.install(lab)

    def rerun_with(count):
        keys = {"replicas": 1, "hosts": "node1", "proof": False}
        services = {f"llm{number}": standin.service(lab, port=8000 + number, **keys) for number in range(count)}
        site = functools.partial(lab.site, rackrail_services=services)
        site()
        assert changes_in(site()) == [0, 0]
        return medians(site)[0]

    one, ten = rerun_with(1), rerun_with(10)
    record("ten services with nothing to change / one", ten / one, f"{ten:.1f} s, {one:.1f} s", most=1.5)
