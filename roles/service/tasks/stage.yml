---
# What concerns all services ends the run when it fails. One service's failure only keeps those back that need its GPUs.
- name: Take the steps of {{ service_stage.service or 'all services' }}
  vars:
    service_obstacles: "{{ service_stage.after | intersect(service_failed | default([])) + service_stage.hosts | difference(ansible_play_hosts) }}"
  any_errors_fatal: true
  block:
    - name: Leave it as it is, since it needs what has failed
      ansible.builtin.fail:
        msg: "services.{{ service_stage.service }}: it was not touched, since it waits for {{ service_obstacles | join(', ') }}."
      run_once: true
      when: service_obstacles | length > 0

    - name: Take the steps
      ansible.builtin.import_tasks: rollout.yml
  rescue:
    - name: Go on to the next service
      ansible.builtin.set_fact:
        service_failed: "{{ (service_failed | default([]) + [service_stage.service]) | unique }}"
      run_once: true
