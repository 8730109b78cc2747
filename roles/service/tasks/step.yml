---
- name: Take the step {{ service_step.tasks }}
  ansible.builtin.include_tasks: steps/{{ service_step.tasks }}.yml
  when:
    - service_step.is_for_all or inventory_hostname in service_step.hosts
    - not (service_step.is_forcible and service_force | bool)
