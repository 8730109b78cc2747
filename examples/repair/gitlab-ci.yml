---
# Add a pipeline schedule for the branch that is deployed. The runner needs the `rackrail` command, and SSH to the nodes.
repair:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  # Give the job that deploys the same group, so that each waits for the other instead of meeting its lock.
  resource_group: rackrail-prod
  timeout: 3h
  script:
    - rackrail repair --inventory inventories/prod --json > repair.json
  artifacts:
    when: always
    paths: [repair.json]
