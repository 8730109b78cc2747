---
- name: Converge
  hosts: gpu_nodes
  become: true
  gather_facts: false
  vars:
    number: "{{ 7 if inventory_hostname == 'node1' else 8 }}"
  roles:
    - role: rackrail.vllm.proxy
    - role: rackrail.vllm.docker
    - role: rackrail.vllm.rails
      rails_wanted: [{interface: eth2, address: "192.168.70.{{ number }}/24", mtu: 9000}]
    - role: rackrail.vllm.hosts
      hosts_entries: {192.168.70.7: [node1], 192.168.70.8: [node2]}
    - role: rackrail.vllm.firewall
      firewall_members: [192.168.70.7, 192.168.70.8]
      firewall_closed: [[1, 8999]]
      firewall_open: []
    - role: rackrail.vllm.engine
      engine_image: "{{ lab_engine_image.image }}"
    - role: rackrail.vllm.engine
      engine_venv: "{{ lab_engine_venv.venv }}"
      engine_requirements: "{{ ['vllm==' ~ lab_engine_venv.version] + lab_engine_venv.packages }}"
      engine_install: "{{ inventory_hostname == 'node1' }}"
    - role: rackrail.vllm.model
      model_id: HuggingFaceTB/SmolLM2-135M-Instruct
      model_revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
      model_path: /srv/local $models/smol
    - role: rackrail.vllm.secret
      secret_path: /var/lib/rackrail/doors/alone/api.key
      secret_copy: "{{ inventory_dir }}/credentials/alone.key"
    - role: rackrail.vllm.ray
      ray_service: alone
      ray_token_copy: "{{ inventory_dir }}/credentials/alone.ray-token"
    - role: rackrail.vllm.front_door
      front_door_service: alone
      front_door_port: 9000
      front_door_engine: 127.0.0.1:9
