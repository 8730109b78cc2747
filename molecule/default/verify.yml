---
- name: Verify
  hosts: gpu_nodes
  become: true
  gather_facts: false
  vars:
    peer: "{{ 'node2' if inventory_hostname == 'node1' else 'node1' }}"
    peer_index: "{{ 3 if inventory_hostname == 'node1' else 2 }}"
  tasks:
    - name: Send a full-size packet over each rail
      ansible.builtin.command:
        argv: [ping, -c1, -W5, -Mdo, -s4172, "192.168.{{ item }}.{{ peer_index }}"]
      loop: [50, 51]
      changed_when: false

    - name: Resolve both names to the first rail
      ansible.builtin.command:
        argv: [getent, hosts, "{{ item }}"]
      loop: ["{{ inventory_hostname }}", "{{ peer }}"]
      register: resolved
      changed_when: false
      failed_when: not resolved.stdout.startswith('192.168.50.') or resolved.stdout_lines | length != 1

    - name: Have the watchdog hear its peer
      rackrail.vllm.watchdog:
        state: asked
        hosts: ["{{ peer }}"]
      register: asked
      failed_when: asked.answering != [peer]

    - name: Get the right answer
      ansible.builtin.include_tasks: ../shared/tasks/complete.yml
      vars: {service: smol, door: 8000, prompt: The capital of France is, expected: Paris}

    - name: Use the verify role alone, on the node that is not the head
      ansible.builtin.include_role:
        name: rackrail.vllm.verify
      vars:
        verify_service: smol
      when: inventory_hostname == 'node2'

    - name: Use the service role alone
      ansible.builtin.include_role:
        name: rackrail.vllm.service
      vars:
        service_name: smol
