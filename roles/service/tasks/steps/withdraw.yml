---
- name: Let other replicas finish their requests
  rackrail.vllm.release:
    steps: [{service: "{{ service_other }}", state: drained}]
  loop: "{{ service_step.replicas[inventory_hostname] }}"
  loop_control:
    loop_var: service_other
  register: service_drain

- name: Stop them
  rackrail.vllm.release:
    steps: [{service: "{{ service_other }}", state: "{{ service_step.state }}"}]
  loop: "{{ service_step.replicas[inventory_hostname] }}"
  loop_control:
    loop_var: service_other
  # A replica whose head could not drain may still have requests.
  when: service_step.hosts | map('extract', hostvars, 'service_drain') | select('failed') | length == 0
