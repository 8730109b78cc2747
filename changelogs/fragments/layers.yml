---
minor_changes:
  - >-
    The ``rackrail`` command honours ``collections_path``, ``forks``, ``pipelining``, ``inventory_ignore_patterns``,
    ``any_unparsed_is_failed`` and ``enable_plugins`` in ``ansible.cfg``.
  - >-
    ``ansible-doc`` marks the modules, filters, roles and role variables that are internal. ``docs/reference/roles.md`` says what
    is public.
  - A host's ``todo`` lists its roles in the order in which they run.
  - A port that is taken is refused with the name of the service or component that has it.
  - A change of rails is refused at once on any node of a service that ``--limit`` or maintenance keeps from changing.
  - A Kubernetes manifest that is exported again has a new script, so its pods restart once when it is applied.
bugfixes:
  - Check mode no longer fails on a venv whose pip is older than 22.2.
  - The ``service`` role ends the run when a node fails, also in a play without ``any_errors_fatal``.
  - The checks before a deployment count a Ray cluster's GPUs as needed, so other work on them stops the run.
  - A block in ``dnf.conf`` or ``versionlock.list`` that has lost its end mark is refused. A later edit could delete the lines after it.
  - Monitoring no longer has Docker installed, for a GPU exporter, on a node that runs a CPU engine from a venv.
  - The plan names a lost token as the reason for a restart, where it said that the replica did not run.
