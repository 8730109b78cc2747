---
- name: Verify
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Find the node's own sources out of reach
      ansible.builtin.command:
        argv: [apt-get, update, --option=APT::Update::Error-Mode=any, --option=Acquire::Retries=0]
      register: update
      changed_when: false
      failed_when: update.rc == 0

    - name: Ask the model
      ansible.builtin.uri:
        url: http://{{ hostvars.node1.ansible_host }}:8000/v1/completions
        method: POST
        headers:
          Authorization: Bearer {{ lookup('ansible.builtin.file', inventory_dir ~ '/credentials/smol.key') }}
        body_format: json
        body: {model: smol, prompt: "Monday, Tuesday, Wednesday,", max_tokens: 4, temperature: 0}
      register: answer
      failed_when: "'Thursday' not in answer.json.choices[0].text"
      no_log: true
