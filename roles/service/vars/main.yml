---
service_recovery_step: "{{ service_steps[service_index].on_failure[service_recovery_index] }}"
service_step_is_due: >-
  {{ (service_step.is_for_all or inventory_hostname in service_step.hosts)
     and not (service_step.is_forcible and service_force | bool)
     and not (service_fails_alone is defined and service_stage.service in service_failed | default([])) }}
service_obstacles: >-
  {{ service_stage.after | intersect(service_failed | default([])) + service_stage.hosts | difference(ansible_play_hosts) }}
# The plan holds no secret, so these are read from the settings.
service_secrets: >-
  {{ rackrail_services | default({}) | rackrail.vllm.service_secrets(
       service_step.subject, rackrail_engine_env | default({}), inventory_dir | default('.', true),
       rackrail_ray_clusters | default({}), spec=service_spec | default(none), ray_args=rackrail_ray_args | default({}),
       trial=rackrail_trial | default(none)) }}
