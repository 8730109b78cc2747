---
- name: End the run
  ansible.builtin.fail:
    msg: "{{ service_failure }}"
  run_once: true
  when: service_fails_alone is undefined

# A host that has failed on the way is still in ansible_play_hosts, but takes no task here.
- name: Choose the host that reports it
  ansible.builtin.set_fact:
    service_reporter: "{{ inventory_hostname }}"
  run_once: true

- name: Keep the other hosts from the steps that follow
  ansible.builtin.import_tasks: note_failure.yml

- name: End this service's steps
  ansible.builtin.fail:
    msg: "{{ service_failure }}"
  when: inventory_hostname == service_reporter
