---
- name: Share the cluster's certificate authority, and copy its certificate alone
  ansible.builtin.import_tasks: main.yml
  vars:
    secret_path: /var/lib/rackrail/authority/authority.pem
    secret_hosts: "{{ rackrail_plan.work.authority.hosts }}"
    secret_given: "{{ rackrail_plan.work.shared.membership.cluster | rackrail.vllm.new_authority if rackrail_plan.work.authority.is_new else '' }}"
    secret_copy: "{{ rackrail_plan.work.authority.certificate_copy }}"
    secret_copied: "{{ secret_value.partition('-----BEGIN PRIVATE KEY') | first | trim }}"

- name: Keep it at hand, to issue certificates with
  ansible.builtin.set_fact:
    secret_authority: "{{ secret_value }}"
  no_log: true
