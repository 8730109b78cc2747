---
major_changes:
  - Services can embed, rerank and transcribe. The task is found from the model or set by ``task``, and has its own proof
    and liveness probe. Small services share a GPU by its memory.
minor_changes:
  - LoRA adapters and draft models are downloaded by Hub id, mounted and made part of the release. Each adapter is proved.
  - A chat template may be a file beside the inventory, and ``served_name`` a list.
  - The deep proof has the checks ``images`` and ``long_input``.
  - '``replicas`` may be ``auto`` or 0. Hosts that are left over stay free.'
  - Services with no layout divide a node only if they do not fit otherwise, and one that serves is no longer restarted
    to take the GPUs of a neighbour that has left.
  - Data-parallel ranks may span nodes, and ``data-parallel-hybrid-lb`` gives each node an API server.
  - A parser that the engine lacks, automatic tool choice with no parser, and an image for other GPUs or without vLLM
    are refused before anything stops.
  - The front door passes ``/rerank``, ``/v2/rerank`` and ``/score``.
breaking_changes:
  - 'A new service with neither ``layout`` nor ``replicas`` gets as many small replicas as fill its hosts, not one large
    one. A service that is running keeps its size until its model changes. For one large replica, give its ``layout``.'
  - An adapter or a draft model that ``args`` names by path must be on the nodes. Copy one that is inside your image to
    the same path on the nodes.
  - An adapter must pass the service's ``verify``. If it is not made to, add a check with ``adapter`` and its name.
  - A file that ``args`` names by an absolute path is mounted if the nodes have it, and hides the image's own. Rename the
    nodes' file to keep the image's.
  - A ``tokenizer`` that reads like a Hub id is refused, since the engine runs offline. Begin a relative path with ``./``.
