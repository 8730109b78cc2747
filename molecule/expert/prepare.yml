---
- name: Have the engine and a tokenizer
  hosts: node1
  become: true
  gather_facts: false
  vars:
    tokenizer: /mnt/shared/models/HuggingFaceTB/SmolLM2-135M-Instruct
  roles:
    - role: rackrail.vllm.proxy
    - role: rackrail.vllm.docker
    - role: rackrail.vllm.engine
      engine_image: "{{ lab_engine_image.image }}"
    - role: rackrail.vllm.model
      model_id: HuggingFaceTB/SmolLM2-135M-Instruct
      model_path: "{{ tokenizer }}"
  tasks:
    - name: Make the model
      ansible.builtin.command:
        cmd: >-
          docker run --rm --interactive --network=none --volume=/mnt/shared:/mnt/shared --entrypoint=python3
          {{ lab_engine_image.image }} - {{ tokenizer }} /mnt/shared/moe
        stdin: "{{ lookup('ansible.builtin.file', 'make_model.py') }}"
        creates: /mnt/shared/moe/reference.json
