---
# One service's failure only keeps back those that need its GPUs. Under any_errors_fatal or run_once, Ansible rescues
# only the host that failed and drops the others. So each host fails alone here, and the rest stop at the next step.
- name: Begin with {{ service_stage.service }}
  any_errors_fatal: false
  block:
    - name: Leave it as it is, since it needs what has failed
      ansible.builtin.fail:
        msg: >-
          services.{{ service_stage.service }}: {{ 'its rollout has stopped' if service_stage.goes_on else 'it was not touched' }},
          since it waits for {{ service_obstacles | join(', ') }}.
      when:
        - inventory_hostname == ansible_play_hosts | first and service_obstacles | length > 0
        - service_stage.service not in service_failed | default([])
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml

- name: Take the steps of {{ service_stage.service }}
  ansible.builtin.include_tasks: staged_step.yml
  loop: "{{ range(service_steps | length) | list }}"
  loop_control:
    loop_var: service_index
  vars:
    service_step: "{{ service_steps[service_index] }}"
    service_fails_alone: true

- name: Count a node that was lost on the way as a failure
  ansible.builtin.import_tasks: note_failure.yml
  when: service_stage.hosts is not subset(ansible_play_hosts)
