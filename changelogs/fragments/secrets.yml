---
security_fixes:
  - >-
    Plans, diffs, exports and bundles leave out whatever came from a vault, any URL with a password, and any variable that is not
    known to be harmless. Before, only a variable's name or a URL in it counted, and nothing in ``args``.
  - A secret in ``args`` or ``rackrail_ray_args`` is in no command line, and no longer in ``release.json``.
  - Bundles also lose tokens in JSON, after a flag and in a Basic header, every key of a list, and the chat UI's secrets.
  - A message about a bad setting does not repeat a value from a vault, or a URL's password.
breaking_changes:
  - >-
    ``plan`` shows ``(secret)`` for more variables, and ``(secret:NAME)`` for a secret in a flag. Exports take these from the
    environment or a Secret. When you export again, provide the variables that ``export`` lists. A deployed service needs no step,
    as the next deployment moves the values into its ``secrets.json`` with no restart.
  - >-
    A service with a secret in ``args`` needs the ``vllm`` on its ``PATH`` to be vLLM's own Python program. If your image has a shell
    wrapper there, give the secret in ``env`` or in a file.
minor_changes:
  - >-
    ``plan`` and ``init`` say when a container is privileged, and when a service runs with ``trust-remote-code``. The JSON plan has
    ``privileged``, ``trust_remote_code`` and ``unpinned``.
