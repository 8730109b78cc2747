---
breaking_changes:
  - >-
    A release now includes the content of its weights, tokenizer, templates and remote code. The first deployment after
    the upgrade reads each model once (one node for shared storage), so run it without ``--tags``. It restarts a service
    only if a file has changed since its engine started.
  - >-
    A supervisor no longer starts an engine on files that were replaced in place; it waits and names the file. Deploy
    after you replace a model's files. A release from before the upgrade keeps its old supervisor until the service's
    next release.
bugfixes:
  - >-
    Weights, a tokenizer or a chat template that are replaced in place make a new release. Before, a deployment changed
    nothing, and replicas served different weights after a restart.
  - Nodes whose copies of a model differ in any file that the engine reads are refused, and the file is named.
  - >-
    Downloads, copies between nodes and a depot's models are checked by their hashes before they enter the model's folder.
    A depot that was gathered earlier lists sizes only; delete its ``models`` and gather again to have the hashes.
  - A rollback is refused before anything stops if the release's model, image, venv or mounts are gone or have changed.
  - A failed update to replaced files no longer starts those files again as the previous release.
minor_changes:
  - A model downloads from a mirror of the hub that lists the files of a branch, but not of a commit.
  - The status of a replica has ``drift``, which names a file on disk that is no longer the release's own.
  - A safetensors file of a downloaded model may be replaced by one of another size. That makes a new release.
