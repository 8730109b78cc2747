---
breaking_changes:
  - >-
    Each new release must pass a deep proof before it gets clients: recall at length, a long answer, chat, reasoning,
    tools and a JSON schema, alone and under load, sampling, and a comparison with the last good release. It adds up to
    180 s to each replica's update, and puts back a release that answers wrongly. The upgrade itself restarts nothing.
    Before your next change, run ``rackrail evaluate`` to see whether a service passes. ``proof: {skip: [CHECK]}``
    leaves a check out, and ``proof: false`` all of them.
minor_changes:
  - >-
    ``rackrail evaluate`` runs that proof on a live service, and scores a file of your own questions with the margin of
    error. A service's ``proof`` can name such a file and a floor. ``plan`` shows the proof's time budget, and
    ``status`` what the running release was proved for. To keep such a file in the inventory's folder outside a clone,
    give ``ansible-playbook`` the ``inventory_ignore_patterns`` of docs/getting-started/install.md.
bugfixes:
  - >-
    The doctor no longer calls a log healthy that has an error of MoRI, NVSHMEM, DeepEP, UCX, NIXL, RCCL, HIP, AITER or
    Ray's C++, a crash, or a traceback that was cut short. It also reports a release that failed its verification.
  - >-
    The doctor no longer reports a client's refused request, a wait that ended, what an engine prints while it is being
    stopped, an earlier failure in place of the latest, or a service that is gone.
