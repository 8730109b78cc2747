---
- name: Have a plan
  ansible.builtin.include_role:
    name: rackrail.vllm.plan
  when: rackrail_plan is undefined

- name: Choose the tests
  ansible.builtin.import_tasks: lay_out.yml

- name: Run the tests
  ansible.builtin.include_tasks: stage.yml
  when: fabric_result.stage is not none and not ansible_check_mode
