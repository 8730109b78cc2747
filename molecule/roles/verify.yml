---
- name: Verify
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Send a full-size packet to each node by name
      ansible.builtin.command:
        argv: [ping, -c1, -W5, -Mdo, -s8972, "{{ item }}"]
      loop: [node1, node2]
      changed_when: false

    - name: Look at the node
      ansible.builtin.shell:
        cmd: |
          ip -brief address
          ip route get 10.96.0.1 from 10.98.0.1
          nft list tables
          grep -v '^#' /etc/hosts /etc/cloud/templates/hosts.debian.tmpl
          ls '/srv/local $models/smol'
      register: node
      changed_when: false

    - name: See ours there, and theirs as it was
      ansible.builtin.assert:
        that:
          - "'10.99.0.1' not in node.stdout and '192.168.50.' not in node.stdout and '127.0.1.1' not in node.stdout"
          - "'10.98.0.1/24' in node.stdout and '2001:db8::1/64' in node.stdout and 'dev eth0 table 7' in node.stdout"
          - "'10.97.0.1 nas' in node.stdout and 'inet theirs' in node.stdout"
          - "'hosts.debian.tmpl:192.168.70.8 node2' in node.stdout"
          - "'model.safetensors' in node.stdout"

    - name: Find the door shut without the key, and no engine behind it with the key
      ansible.builtin.uri:
        url: http://127.0.0.1:9000/v1/models
        headers:
          Authorization: Bearer {{ item.key }}
        status_code: "{{ item.status }}"
      loop:
        - {key: wrong, status: 401}
        - {key: "{{ lookup('ansible.builtin.file', inventory_dir ~ '/credentials/alone.key') }}", status: 503}
      no_log: true

    - name: Connect anew through the rules that cover port 22
      ansible.builtin.meta: reset_connection

    - name: See that SSH still works
      ansible.builtin.ping:
