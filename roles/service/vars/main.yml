---
service_plan: "{{ service_rollback if service_state == 'previous' else rackrail_plan.work }}"
service_rollout: "{{ service_plan.rollouts[service_name] }}"
service_part: "{{ service_batch | default({'replicas': service_rollout.replicas, 'is_first': true, 'is_last': true}) }}"
service_door: "{{ service_rollout.door }}"
service_work: "{{ service_plan.services[service_replica] }}"
service_rails: "{{ service_work.rails[inventory_hostname] }}"
service_is_member: "{{ inventory_hostname in service_work.hosts }}"
service_is_affected: "{{ service_is_member or inventory_hostname in service_work.leaving }}"
service_secrets: >-
  {{ rackrail_services | default({}) | rackrail.vllm.service_secrets(
       service_replica | default(service_name), rackrail_engine_env | default({}), inventory_dir | default('.', true),
       rackrail_ray_clusters | default({}), spec=service_spec | default(none), ray_args=rackrail_ray_args | default({}),
       trial=rackrail_trial | default(none)) }}
