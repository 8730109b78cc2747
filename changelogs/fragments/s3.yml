---
minor_changes:
  - A service's ``model`` may be ``s3://BUCKET/FOLDER``, with the ``AWS_`` variables in ``rackrail_hub_env``.
  - >-
    gpt-oss starts with no way out on vLLM before 0.31, since its vocabulary is made from the model's tokenizer.
    A running service gets this with its next release.
  - Exports download and mount a service's draft model and adapters, and leave out a parked service.
bugfixes:
  - An image's archive from a depot is refused before it is copied if it would fill the node's disk.
