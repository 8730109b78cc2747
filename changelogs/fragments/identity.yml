---
breaking_changes:
  - >-
    A node of another cluster is refused by every command that reads or changes services. Existing nodes get their cluster's
    id at the next deployment, with no restart. Make that one with the hosts as they are. To move a node from one cluster to
    another, name it in ``rackrail_adopt``; its old services are then taken off it.
  - >-
    A second cluster in one folder of credentials gets a folder of its own, such as ``credentials/staging/``. Deploy each
    inventory once, production first, and point scripts at the ``api_key_file`` that ``rackrail status`` names.
  - >-
    A service that is deployed again after ``remove`` gets a new key and Ray token, and a file that was put into
    ``credentials/`` by hand is not taken as a key. The old copy moves to ``credentials/.replaced/``. To keep a key, give it
    as ``api_key``.
security_fixes:
  - >-
    Two inventories in one folder, with one ``rackrail_credentials_path``, or copied with their credentials no longer get the
    same key, Ray token or chat UI password. Where two clusters already share one, ``plan`` and ``deploy`` say so, and how
    to replace it.
bugfixes:
  - >-
    The run lock is renewed on every node of a run, by one process, and outlasts a node's reboot and a change of its clock.
    It used to lapse after a minute on all but the first 16 nodes.
