---
- name: Make the cluster's certificate authority now, so that the gateway trusts a door before that turns to TLS
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
    tasks_from: authority
  when: gateway_awaits_authority

- name: Plan again, now that the services' doors, keys or authority are there
  ansible.builtin.include_role:
    name: rackrail.vllm.plan
  vars:
    plan_again: true
  when: gateway_awaits_authority or (gateway_is_last and 'gateway' in rackrail_plan.work.awaits and not ansible_check_mode)

- name: Gather the secrets
  when: gateway_has_turn and rackrail_plan.work.shared.gateway.needs_secrets
  block:
    - name: Have the cluster's certificate authority
      ansible.builtin.include_role:
        name: rackrail.vllm.secret
        tasks_from: authority
      when: rackrail_plan.work.shared.gateway.needs_certificate and secret_authority is undefined

    - name: Read the keys that the hosts have
      rackrail.vllm.gateway:
        state: read
      delegate_to: "{{ item }}"
      loop: "{{ rackrail_plan.work.shared.gateway.holders }}"
      register: gateway_read
      run_once: true
      no_log: true

    - name: Settle on the keys, and keep their copies on the controller
      rackrail.vllm.gateway_secrets:
        held: "{{ gateway_read.results | default([]) | map(attribute='held') | flatten }}"
        authority: "{{ secret_authority | default(omit) }}"
      register: gateway_settled
      run_once: true
      no_log: true

    - name: Say why the copies cannot be kept
      ansible.builtin.fail:
        msg: "{{ gateway_settled.problem }}"
      when: gateway_settled.problem is not none
      run_once: true

# Its hosts need not be nodes, so they find their work with the controller.
- name: Hand the work over
  ansible.builtin.set_fact:
    gateway_work: "{{ rackrail_plan.work.shared.gateway if gateway_has_turn else {} }}"
    gateway_secrets: "{{ gateway_settled.secrets | default('') }}"
    gateway_node: "{{ inventory_hostname }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
  no_log: true
