---
# The light tests alone. They have one round, so they need none of the includes of main.yml.
- name: Choose the tests
  ansible.builtin.import_tasks: lay_out.yml

- name: Measure
  any_errors_fatal: true
  when: fabric_result.stage is not none
  block:
    - name: Run the round
      ansible.builtin.import_tasks: round.yml
      vars:
        fabric_job: "{{ fabric_result.rounds[0][inventory_hostname] | default({}) }}"
  always:
    - name: End the test
      ansible.builtin.import_tasks: finish.yml

- name: Judge the measurements
  ansible.builtin.import_tasks: judge.yml
  when: fabric_result.stage is not none
