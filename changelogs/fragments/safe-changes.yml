---
breaking_changes:
  - >-
    Where a front door's or the chat UI's node has a public address, it now speaks TLS, from the cluster's own authority.
    Give clients the ``https`` URL and ``credentials/authority.crt``, or set ``tls: false`` before you deploy.
  - >-
    A service with replicas on several nodes has a second front door, on the next replica's head. Put both in your DNS or
    load balancer, or set ``door_hosts`` to keep one.
  - >-
    ``deploy`` and ``rollback`` refuse to stop the last serving replica of a service that has several, and ``drain``
    refuses the node with its only door. Add ``--force``, or ``-e service_force=true`` for a playbook, to accept that.
  - >-
    On a terminal, ``stop`` and ``remove`` with no name ask first; ``--yes`` answers for you. Both now wait for open
    requests, for up to ``drain_timeout``.
  - >-
    The first deployment restarts a service that has several replicas, one at a time, and one that runs with
    ``disable-log-stats`` or under Ray Serve, since those need the new supervisor. ``plan`` names them. With
    ``hang_timeout: 0`` a service keeps its supervisor until its next release.
  - >-
    A hang is now looked for under ``disable-log-stats`` and Ray Serve too. If all of such a service's requests can
    run unstreamed for more than five minutes, raise ``hang_timeout``.
  - >-
    An empty ``hosts`` or ``door_hosts`` is refused, where it meant every node, and so is an unknown name after ``!``.
    Leave the key out for every node.
  - >-
    An inventory with no ``rackrail_services`` is refused by nodes that have services. Write ``rackrail_services: {}``
    if you mean none.
  - >-
    Rails that change under a running engine now change with its restart, so ``--tags fabric`` leaves them as they are.
    Run the whole playbook, or stop the services first.
  - >-
    When ``replicas`` is lowered and a host is taken away at once, the replica on that host goes, so the one that stays
    may be ``llm.r2``. Take replicas' names from ``rackrail status --json``.
security_fixes:
  - >-
    A start, restart or flush of the site's nftables left the engines' ports open. The rules now come back at once, and
    ``status`` fails while they are missing. Until they are back, routing table 27245 keeps a replica's ports closed.
bugfixes:
  - A wrong change to the rails of a serving cluster is refused beforehand or undone, and a good one loses no request.
  - A failed update leaves the door's port, keys and certificate as they were, and restarts what it stopped to make room.
  - After Ctrl-C or a killed run, the nodes prove the release that was being started, or put the previous one back.
  - A replica that was given up tries again when its circumstances change, on ``resume``, and hourly.
  - A frozen replica gets no new requests within seconds, as long as another is ready.
  - A key can be changed with ``--limit`` while a node is down.
minor_changes:
  - >-
    ``plan`` says why a service restarts (``reasons`` in its JSON) and when its URL changes. ``deploy`` says what will
    stop before it does, and a listener gets that as an event of the kind ``notice``.
  - "``tls: auto`` gives any door, or the chat UI, a certificate from the cluster's own authority."
