---
- name: Open the gateway
  ansible.builtin.include_tasks: open.yml
  when: gateway_here.is_due and gateway_here.state == 'open'

- name: Ask each service through the gateway
  rackrail.vllm.gateway:
    state: verified
    questions: "{{ gateway_planned.questions }}"
  when: gateway_is_last and gateway_here.state == 'open' and not ansible_check_mode

- name: Give the other hosts its record, and close it where it is to leave
  ansible.builtin.include_tasks: configure.yml
  when: gateway_here.is_due and gateway_here.state != 'open' and (gateway_is_last or not gateway_here.is_leaving)
