---
minor_changes:
  - >-
    ``ansible-doc`` marks the modules, filters, roles and role variables that are internal. ``docs/roles.md`` says what
    is public.
  - A host's ``todo`` lists its roles in the order in which they run.
  - A port that is taken is refused with the name of the service or component that has it.
bugfixes:
  - Monitoring no longer has Docker installed, for a GPU exporter, on a node that runs a CPU engine from a venv.
  - The plan names a lost token as the reason for a restart, where it said that the replica did not run.
