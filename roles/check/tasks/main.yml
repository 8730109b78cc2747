---
- name: Judge what the plan has discovered
  ansible.builtin.import_tasks: gate.yml
  when: check_gate | bool

# Included, not imported: a skipped task would overwrite the result that it registers.
- name: Discover and check
  ansible.builtin.include_tasks: survey.yml
  when: not check_gate | bool
