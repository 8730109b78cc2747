---
minor_changes:
  - site.yml runs only the phases that have work, so a run with nothing to change prints one screen.
  - plan - It opens with the settings that change and their downtime. ``--details`` shows the addresses, ranks and commands.
    The JSON gains ``edits``, ``updates``, ``downtime`` and ``refusal``.
  - plan, deploy - Both take the names of services. For site.yml, give ``-e plan_only=NAME``.
  - Independent services start side by side, and unchanged ones are verified together.
  - An update reads the weights into the page cache before the old release stops.
  - The command has ``--version``, and takes its inventory from ``ANSIBLE_INVENTORY`` or ansible.cfg when ``-i`` is missing.
  - A service with one replica is updated with no outage if its hosts have free GPUs, behind a temporary second replica.
    Set ``surge`` to false to keep it off them.
  - A replica starts from the compile caches of another one (``seed_caches``), and can load a shared model from a copy on
    its own disk (``local_copy``). A ``load-format`` that the engine cannot use is refused before anything stops.
bugfixes:
  - The worker of a replica that spans nodes no longer adds ten seconds to the outage of each update.
  - A replica that was to be removed, and ran without serving, no longer hides the outage of an update from the plan.
