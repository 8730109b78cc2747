---
# What Rackrail's own supervisor says. docs/guides/troubleshooting.md has the format.
rail-down:
  kind: roce-fabric
  cause: A rail has no link, or does not reach the replica's head.
  fix: Check its cable and switch port. The replica starts by itself once it is back.
  until: ["rackrail: "]
  lines: ["rackrail: waiting for*a link on", "rackrail: waiting for*the rail on"]

storage-gone:
  kind: model-files
  cause: The model or the venv is not there. Its share may be down or not mounted.
  fix: Bring the share back, or deploy again. The replica then starts by itself.
  until: ["rackrail: "]
  lines: ["rackrail: waiting for*the storage to show"]

files-replaced:
  kind: model-files
  cause: A file of the model is no longer the one that this release was verified with.
  fix: Deploy, to make a release of the new files. Or put the old file back, and the replica starts by itself.
  until: ["rackrail: "]
  lines: ["rackrail: waiting for*its own files"]

gpu-not-free:
  kind: memory
  cause: Another process holds a GPU's memory.
  fix: Find it with amd-smi or nvidia-smi, and end it.
  until: ["rackrail: "]
  lines: ["rackrail: waiting for*the memory of gpu"]

gpu-not-offered:
  kind: driver-kernel
  cause: The driver does not offer one of the replica's GPUs.
  fix: "`rackrail check` says whether the driver or the GPU is missing."
  until: ["rackrail: "]
  lines: ["rackrail: waiting for*the driver to offer gpu"]

hung:
  kind: liveness
  cause: The engine made no token for its `hang_timeout`, and was restarted.
  fix: Look for a fault of the fabric or a GPU at that time. If it was only slow, raise `hang_timeout`.
  lines: ["is hung: it has made no token"]

node-lost:
  kind: liveness
  cause: A node of the replica went silent, or was restarted.
  fix: See whether it lost power or its network. The replica starts by itself once it is back.
  strength: hint
  lines: ["rackrail: *the node was lost", "rackrail: *it was restarted, or lost sight of the head"]

start-timed-out:
  kind: startup-time-and-cache
  cause: The engine did not come up within the service's `start_timeout`.
  fix: Raise that if it was still loading. Else its last lines say what it waited for.
  strength: hint
  lines: ["the engine did not come up in"]

failed-proof:
  kind: wrong-output
  cause: A new release started, but failed its proof at length and under load.
  fix: Take back the setting that has changed. docs/reference/proof.md says what each check suspects, and how to accept a trade.
  lines: ["rackrail: error: the new release fails the check"]
