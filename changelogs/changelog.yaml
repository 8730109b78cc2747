---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release.
      major_changes:
        - "``site.yml`` takes servers from a fresh OS to a verified vLLM endpoint, with health checks and tests of the fabric."
        - Supervision, rolling updates, rollbacks, a guarded front door, and prefill and decode pools.
        - Ray clusters with jobs and Serve applications, batch inference, a chat UI, and export.
        - Benchmarks, tuning, monitoring, and a doctor for failures.
        - Sites with no way out, through ``rackrail gather``; images and models copied from node to node.
        - The ``rackrail`` command and Python API, sizing, example inventories, and a lab that needs no GPU.
    release_date: "2026-12-27"
