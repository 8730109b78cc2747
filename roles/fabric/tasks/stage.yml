---
- name: Measure
  any_errors_fatal: true
  block:
    - name: Run a round
      ansible.builtin.include_tasks: round.yml
      loop: "{{ range(fabric_result.rounds | length) | list }}"
      loop_control:
        loop_var: fabric_round
      vars:
        fabric_job: "{{ fabric_result.rounds[fabric_round][inventory_hostname] | default({}) }}"
  always:
    - name: End the test
      ansible.builtin.import_tasks: finish.yml

- name: Judge the measurements
  ansible.builtin.import_tasks: judge.yml

- name: Go deeper
  ansible.builtin.include_tasks: stage.yml
  when: fabric_result.stage is not none
