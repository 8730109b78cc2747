"""The steps of a rollout. Each class names the file in roles/service/tasks/steps that carries it out.

A step that can fail has the steps for that beside it. They take the place of all that would have followed.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Literal

from ...module_utils.contracts.door import Door
from ...module_utils.contracts.rail import Rail, Spares
from ...module_utils.contracts.release import Probe, ReleaseSpec, Update
from ...module_utils.models.release_files import Recorded
from ...module_utils.probes.rail_tests import RailTest
from ..serving.ray_cluster import AppsWork


@dataclass(frozen=True)
class Step:
    """`subject` is a replica or a service, or empty for the whole cluster. `hosts` are those that it concerns."""

    tasks: ClassVar[str]
    # Every host of the run takes a step that can end it, since the step's own hosts may have dropped out by then.
    is_for_all: ClassVar[bool] = False
    # What the task is called, and for steps that share a file, the module's word for what to do.
    title: ClassVar[str] = ""
    action: ClassVar[str] = ""

    subject: str
    hosts: Sequence[str]
    __: KW_ONLY
    # False for a step that needs something that only a real run would have started.
    in_check_mode: bool = True
    # True for a safeguard that --force overrules.
    is_forcible: bool = False


class ReleaseStep(Step):
    """Work for the release module. Consecutive ones can share a call."""

    tasks = "release"
    # True if it changes nothing that runs, so that one node need not wait for another.
    is_preparation: ClassVar[bool] = False

    def on(self, host: str) -> list[dict[str, object]]:
        """The module's `steps` for one of its hosts."""
        return [{"service": self.subject, "state": self.action, **self.arguments(host)}]

    def arguments(self, host: str) -> dict[str, object]:
        return {}


@dataclass(frozen=True)
class Refuse(Step):
    tasks = "refuse"
    message: str


@dataclass(frozen=True)
class Block(Step):
    """A refusal in place of all the steps of a service that needs work, and cannot have it in this run."""

    tasks = "refuse"
    message: str


class ShareAuthority(Step):
    tasks = "share_authority"


class InstallWatchdog(ReleaseStep):
    action, is_preparation = "watched", True


@dataclass(frozen=True)
class ShareSecret(Step):
    """`copy` is the secret's file on the controller, if it has one. An API key may come from the inventory."""

    tasks = "share_secret"
    path: str
    copy: str = ""
    is_api_key: bool = False


@dataclass(frozen=True)
class IssueCertificate(Step):
    tasks = "issue_certificate"
    names: Sequence[str]


@dataclass(frozen=True)
class ConfigureDoor(Step):
    """`secrets`: the door's further keys and certificate are kept, given by the inventory, or newly issued."""

    tasks = "configure_door"
    door: Door
    secrets: Literal["kept", "given", "issued"]


class RemoveDoor(Step):
    tasks = "remove_door"


@dataclass(frozen=True)
class MakeFolder(Step):
    tasks = "make_folder"
    path: str


@dataclass(frozen=True)
class Stage(ReleaseStep):
    action, title, is_preparation = "staged", "write release {release}", True
    release: int
    specs: Mapping[str, ReleaseSpec]

    def arguments(self, host: str) -> dict[str, object]:
        return {"number": self.release}


@dataclass(frozen=True)
class RecordFiles(ReleaseStep):
    action, is_preparation = "recorded", True
    release: int
    records: Mapping[str, Recorded]

    def arguments(self, host: str) -> dict[str, object]:
        return {"number": self.release, "record": self.records[host]}


@dataclass(frozen=True)
class CopyWeights(ReleaseStep):
    action, title, is_preparation = "localized", "copy its weights to the local disk", True
    release: int

    def arguments(self, host: str) -> dict[str, object]:
        return {"number": self.release}


@dataclass(frozen=True)
class Prefetch(ReleaseStep):
    action, title, is_preparation = "prefetched", "read its weights into memory", True
    release: int

    def arguments(self, host: str) -> dict[str, object]:
        return {"number": self.release}


@dataclass(frozen=True)
class SeedCaches(Step):
    """Copies the compile caches of the replica `source`. `senders` is by receiver, and `addresses` by sender."""

    tasks = "seed_caches"
    source: str
    fingerprint: str
    senders: Mapping[str, str]
    addresses: Mapping[str, str]


@dataclass(frozen=True)
class ReadReference(Step):
    """The last good release's proof, from a node or a replica that is not the new release's own."""

    tasks = "read_reference"
    host: str
    path: str


@dataclass(frozen=True)
class WriteBrief(ReleaseStep):
    """`brief` is JSON, so that Ansible does not walk its questions at every step. It is empty for no deep proof."""

    action, is_preparation = "briefed", True
    release: int
    brief: str
    has_reference: bool

    def arguments(self, host: str) -> dict[str, object]:
        return {"number": self.release, "brief": self.brief or None}


@dataclass(frozen=True)
class HandOver(ReleaseStep):
    """By host and replica, what the watchdog is to finish if the run ends first. None cancels the update."""

    action = "pending"
    updates: Mapping[str, Mapping[str, Update | None]]

    def on(self, host: str) -> list[dict[str, object]]:
        updates = self.updates[host].items()
        return [{"service": replica, "state": self.action, "update": update} for replica, update in updates]


@dataclass(frozen=True)
class Withdraw(Step):
    """Other `replicas`, by host, finish their requests together. Then they are halted, stop for good, or leave."""

    tasks = "withdraw"
    replicas: Mapping[str, Sequence[str]]
    state: Literal["halted", "stopped", "left"]


@dataclass(frozen=True)
class RequireCover(ReleaseStep):
    """`cover` has, for each pool, the supervisors of which one must be serving."""

    action, title = "covered", "check that another replica serves"
    cover: Mapping[str, Sequence[str]]

    def arguments(self, host: str) -> dict[str, object]:
        return {"cover": self.cover}


@dataclass(frozen=True)
class NoteMissed(Step):
    """Keeps the `absent` hosts' replicas from serving what the others are about to give up."""

    tasks = "note_missed"
    absent: Sequence[str]
    since: int


@dataclass(frozen=True)
class Drain(ReleaseStep):
    action, title = "drained", "finish its requests"
    timeout: int

    def arguments(self, host: str) -> dict[str, object]:
        return {"timeout": self.timeout}


@dataclass(frozen=True)
class Halt(ReleaseStep):
    """A replica that was not running is halted too, to clear its supervisor's count of failures."""

    action, title = "halted", "stop it"
    was_running: bool = True


@dataclass(frozen=True)
class Start(ReleaseStep):
    action, title = "started", "start release {release}"
    release: int

    def arguments(self, host: str) -> dict[str, object]:
        return {"number": self.release}


@dataclass(frozen=True)
class Accept(ReleaseStep):
    action, title = "accepted", "accept release {release}"
    release: int
    probe: Probe

    def arguments(self, host: str) -> dict[str, object]:
        return {"number": self.release, "probe": self.probe}


class Leave(ReleaseStep):
    action, title = "left", "remove it from its former nodes"


@dataclass(frozen=True)
class Prove(Step):
    """A release that has just been started is asked directly from its head, or as one of a pair through the door."""

    tasks, is_for_all, title = "prove", True, "{subject}: wait for correct answers"
    probe: Probe
    log_patterns: Sequence[str]
    as_pair: bool
    on_failure: Sequence[Step]


@dataclass(frozen=True)
class ProveInDepth(Step):
    """A new release that has passed `Prove` is tried at length and under load, as its brief says."""

    tasks, is_for_all, title = "prove_in_depth", True, "{subject}: prove the new release at length and under load"
    release: int
    probe: Probe
    as_pair: bool
    on_failure: Sequence[Step]


@dataclass(frozen=True)
class ProveFallback(Step):
    """A wrong answer is a failure. No answer is silence: the release may only be waiting for a rail or the storage."""

    tasks, is_for_all = "prove_fallback", True
    probe: Probe
    on_failure: Sequence[Step]
    on_silence: Sequence[Step]
    through_door: bool = False


@dataclass(frozen=True)
class Verify(Step):
    """A release that has been accepted is asked as clients would. A failure ends the run, and undoes nothing."""

    tasks, title = "verify", "{subject}: verify the endpoint"
    probe: Probe
    through_door: bool
    every_door: bool

    @property
    def question(self) -> dict[str, object]:
        """An entry of the verify_endpoints module's `replicas`."""
        ways = {"through_door": self.through_door, "every_door": self.every_door}
        return {"name": self.subject, "probe": self.probe, **ways}


class ReadLogs(Step):
    tasks = "read_logs"


@dataclass(frozen=True)
class Report(Step):
    """Ends its service's steps with the failure's cause, from the verdict and its hosts' logs, and the `outcome`."""

    tasks, is_for_all = "report", True
    outcome: str


@dataclass(frozen=True)
class SetRails(Step):
    """New rails are tried first, and undo themselves unless they are kept."""

    tasks, title = "set_rails", "{mode} the rails of {subject}"
    mode: Literal["Try", "Keep", "Restore"]
    rails: Mapping[str, Sequence[Rail]]
    spares: Mapping[str, Spares]


@dataclass(frozen=True)
class _RailStep(Step):
    """One call of the rail_change module, with the `tests` or the `spares` of each host."""

    tasks = "rail_change"
    __: KW_ONLY
    tests: Mapping[str, Sequence[RailTest]] = field(default_factory=dict)
    spares: Mapping[str, Spares] = field(default_factory=dict)


class CheckCabling(_RailStep):
    action, title = "check_cabling", "Check that each NIC is cabled to the rail that it is to be"


class GiveSpares(_RailStep):
    action, title = "give_spares", "Give the rails their new addresses beside the old"


class SendPackets(_RailStep):
    action, title = "prove", "Send full-size packets on the new rails"


class UndoRails(_RailStep):
    action, title = "undo", "Put the old rails back"


@dataclass(frozen=True)
class JudgeRails(Step):
    """It fails if the test before it has found a fault on any of its hosts."""

    tasks, is_for_all = "judge_rails", True
    on_failure: Sequence[Step]


@dataclass(frozen=True)
class ApplyApps(Step):
    """In check mode, a cluster that `is_starting` is not there to be asked."""

    tasks = "apply_apps"
    apps: AppsWork
    is_starting: bool


def with_hosts(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.hosts]
