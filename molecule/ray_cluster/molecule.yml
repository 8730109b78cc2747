---
# A Ray cluster of its own, in containers, with a Serve application.
scenario:
  name: ray_cluster
  test_sequence: [destroy, create, converge, idempotence, verify]
