---
# Prometheus on the first node, watching the lab's service and a gateway on the second.
scenario:
  name: monitoring
