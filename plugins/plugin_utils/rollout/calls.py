"""Steps as the service role takes them. A node does consecutive steps in one call, where no other must catch up."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ...module_utils.base.names import service_of
from .steps import Halt, ReleaseStep, Stage, Step, Verify, WriteBrief

Call = dict[str, Any]


def calls_of(steps: Iterable[Step]) -> list[Call]:
    return [_release_call(run) if isinstance(run, list) else _single_call(run) for run in _grouped(steps)]


def _grouped(steps: Iterable[Step]) -> Iterator[Step | list[ReleaseStep]]:
    run: list[ReleaseStep] = []
    for step in steps:
        if run and not (isinstance(step, ReleaseStep) and _can_share_a_call([*run, step])):
            yield run
            run = []
        if isinstance(step, ReleaseStep):
            run.append(step)
        else:
            yield step
    if run:
        yield run


def _can_share_a_call(steps: Sequence[ReleaseStep]) -> bool:
    """Ansible ends a task on every host before it begins the next. That keeps a replica's nodes in step."""
    if len({step.subject for step in steps}) > 1 or any(step.is_forcible for step in steps):
        return False
    return len(_hosts_of(steps)) == 1 or all(step.is_preparation for step in steps)


def _hosts_of(steps: Iterable[Step]) -> list[str]:
    return list(dict.fromkeys(host for step in steps for host in step.hosts))


def _release_call(steps: Sequence[ReleaseStep]) -> Call:
    first, hosts = steps[0], _hosts_of(steps)
    told = (step for step in steps if step.title and not (isinstance(step, Halt) and not step.was_running))
    doing = ", ".join(step.title.format(**vars(step)) for step in told) or "update its records"
    return {
        **_heading(first),
        "hosts": hosts,
        "title": f"{first.subject}: {doing}",
        "steps": {host: [one for step in steps if host in step.hosts for one in step.on(host)] for host in hosts},
        "specs": next((step.specs for step in steps if isinstance(step, Stage)), {}),
        "has_reference": any(isinstance(step, WriteBrief) and step.has_reference for step in steps),
    }


def _single_call(step: Step) -> Call:
    fields = {name: calls_of(value) if _are_steps(value) else value for name, value in vars(step).items()}
    if isinstance(step, Verify):
        fields = {"hosts": step.hosts, "question": step.question}
    return {**fields, **_heading(step), "title": step.title.format(**vars(step)), "action": step.action}


def _are_steps(value: object) -> bool:
    return isinstance(value, (list, tuple)) and any(isinstance(item, Step) for item in value)


def _heading(step: Step) -> Call:
    return {
        "tasks": step.tasks,
        "subject": step.subject,
        "service": service_of(step.subject),
        "is_for_all": step.is_for_all,
        "is_forcible": step.is_forcible,
    }
