---
# The results are for every role, so they carry the collection's prefix.
- name: Check the settings
  rackrail.vllm.settings:
  register: rackrail_cluster  # noqa: var-naming[no-role-prefix]
  run_once: true

- name: Keep other runs out
  ansible.builtin.import_tasks: take.yml
  when: plan_locks | bool and rackrail_plan is undefined and not ansible_check_mode

- name: Discover the node
  rackrail.vllm.discover:
    images: "{{ plan_watch.images }}"
    venvs: "{{ plan_watch.venvs }}"
    models: "{{ plan_watch.models }}"
    named: "{{ plan_watch.named }}"
    folders: "{{ plan_watch.folders }}"
    packages: "{{ plan_watch.packages }}"
    files: "{{ plan_watch.files }}"
    settings: "{{ plan_watch.settings }}"
  vars:
    plan_watch: "{{ rackrail_cluster.watch[inventory_hostname] }}"
  register: rackrail_facts  # noqa: var-naming[no-role-prefix]
  when: not plan_offline | bool

- name: Ask the nodes outside --limit
  ansible.builtin.import_tasks: left_out.yml
  vars:
    plan_found: >-
      {{ ansible_play_hosts | map('extract', hostvars, 'rackrail_facts') | selectattr('facts', 'defined')
         | map(attribute='facts') }}

- name: Discover the gateway's hosts that are no nodes, or are outside --limit
  rackrail.vllm.discover:
  delegate_to: "{{ item }}"
  loop: "{{ plan_asked if rackrail_cluster.gateway and not plan_offline | bool else [] }}"
  vars:
    plan_records: "{{ ansible_play_hosts | map('extract', hostvars, 'rackrail_facts') | map(attribute='facts.gateway.gateway', default={}) }}"
    plan_asked: >-
      {{ rackrail_cluster.gateway.hosts | rackrail.vllm.gateway_hosts(plan_records) | reject('in', ansible_play_hosts_all)
         | select('in', groups.all) | reject('in', rackrail_plan.work.occasion.down | default([])) }}
  register: plan_gateway_hosts
  run_once: true

- name: Make the plan
  rackrail.vllm.plan:
    offline: "{{ plan_offline }}"
    adopt: "{{ plan_adopts | bool or rackrail_plan is defined }}"
    claim: "{{ plan_locks }}"
    only: "{{ plan_only or omit }}"
    purpose: "{{ plan_purpose or omit }}"
    focus: "{{ omit if plan_focus is none else plan_focus }}"
  register: rackrail_plan  # noqa: var-naming[no-role-prefix]
  run_once: true
