---
# Prometheus on the first node, watching the lab's service.
scenario:
  name: monitoring
