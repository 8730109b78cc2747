---
- name: Take the step {{ service_step.tasks }}
  ansible.builtin.include_tasks: steps/{{ service_step.tasks }}.yml
  when: inventory_hostname in service_step.hosts and not (service_step.is_forcible and service_force | bool)
