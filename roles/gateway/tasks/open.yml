---
- name: Give a host that is no node its proxy
  ansible.builtin.include_role:
    name: rackrail.vllm.proxy
  vars:
    proxy_url: "{{ rackrail_proxy }}"
    proxy_bypass: "{{ rackrail_no_proxy | default([]) }}"
  when: gateway_here.is_outsider and rackrail_proxy | default(none) is not none

- name: Give it the depot's software
  ansible.builtin.include_role:
    name: rackrail.vllm.depot
  vars:
    depot_archive: "{{ gateway_of_nodes.rackrail_plan.work.depot.software.archive }}"
    depot_sha256: "{{ gateway_of_nodes.rackrail_plan.work.depot.software.sha256 }}"
  when: gateway_here.is_outsider and gateway_of_nodes.rackrail_plan.work.depot | length > 0

- name: Install HAProxy
  ansible.builtin.include_role:
    name: rackrail.vllm.packages
  vars:
    packages_wanted: [haproxy, python3-venv]

- name: Configure it
  ansible.builtin.import_tasks: configure.yml
