---
# A node that gets no copy goes on to fetch its own. If that fails too, only its service is refused.
- name: Copy from the nodes that have it
  any_errors_fatal: false
  vars:
    offers: "{{ inventory_hostname in copy_round.senders.values() }}"
  block:
    - name: Make a token for this round
      ansible.builtin.set_fact:
        copy_token: "{{ lookup('ansible.builtin.password', '/dev/null', length=32, chars=['hexdigits']) }}"
      run_once: true # noqa: run-once[task]
      no_log: true

    - name: Offer {{ copy_round.image | default(copy_round.path) }}
      rackrail.vllm.node_copy:
        step: offer
        image: "{{ copy_round.image | default(omit) }}"
        path: "{{ copy_round.path | default(omit) }}"
        address: "{{ rackrail_plan.hosts[inventory_hostname].cluster_address }}"
        token: "{{ copy_token }}"
      register: copy_offer
      when: offers

    - name: Take {{ copy_round.image | default(copy_round.path) }}
      rackrail.vllm.node_copy:
        step: take
        image: "{{ copy_round.image | default(omit) }}"
        path: "{{ copy_round.path | default(omit) }}"
        address: "{{ rackrail_plan.hosts[copy_round.senders[inventory_hostname]].cluster_address }}"
        port: "{{ hostvars[copy_round.senders[inventory_hostname]].copy_offer.port }}"
        token: "{{ copy_token }}"
      when: inventory_hostname in copy_round.senders
  rescue:
    - name: Go on without the copy
      ansible.builtin.debug:
        msg: "{{ ansible_failed_result.msg | default('The sender has none.') }}"
  always:
    - name: Withdraw the offer
      rackrail.vllm.node_copy:
        step: withdraw
      when: offers
