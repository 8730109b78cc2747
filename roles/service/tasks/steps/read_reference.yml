---
- name: Read how the last good release answered
  ansible.builtin.slurp:
    src: "{{ service_step.path }}"
  register: service_reference
  delegate_to: "{{ service_step.host }}"
  # It is gone if its replica has left that node earlier in this run.
  failed_when: false
