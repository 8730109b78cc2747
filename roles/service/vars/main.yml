---
service_recovery_step: "{{ service_steps[service_index].on_failure[service_recovery_index] }}"
# The plan holds no secret, so these are read from the settings.
service_secrets: >-
  {{ rackrail_services | default({}) | rackrail.vllm.service_secrets(
       service_step.subject, rackrail_engine_env | default({}), inventory_dir | default('.', true),
       rackrail_ray_clusters | default({}), spec=service_spec | default(none), ray_args=rackrail_ray_args | default({}),
       trial=rackrail_trial | default(none)) }}
