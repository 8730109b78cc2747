"""The map that every node stores: the cluster's id, each host's index and addresses, and each replica's place."""

from __future__ import annotations

from typing import TypedDict


class Member(TypedDict):
    index: int
    hostname: str | None
    cluster_address: str | None
    cluster_interface: str | None
    addresses: list[str]
    gpu_count: int | None


class _OfSome(TypedDict, total=False):
    """A small service's `share` of a GPU's memory, for a run that cannot see its model.

    `doors` are the hosts that kept their front door when a repair moved this replica off them.
    """

    share: float
    doors: list[str]


class Place(_OfSome):
    """`gpus` has an entry for each of the service's hosts."""

    head: str
    first_port: int
    gpus: dict[str, list[int]]


class _Identity(TypedDict, total=False):
    """A map from 0.1.0 has neither. `inventory` names the one that last changed the map."""

    cluster: str | None
    inventory: str | None


class MembershipMap(_Identity):
    generation: int
    hosts: dict[str, Member]
    services: dict[str, Place]


class StoredMap(MembershipMap):
    """`node` is the host on which this copy is."""

    node: str
