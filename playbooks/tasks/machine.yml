---
- name: Have AMD's driver
  ansible.builtin.import_role:
    name: rackrail.vllm.amdgpu
  when: "'amdgpu' in rackrail_plan.hosts[inventory_hostname].todo"
  tags: [drivers, amdgpu]

- name: Have ROCm
  ansible.builtin.import_role:
    name: rackrail.vllm.rocm
  when: "'rocm' in rackrail_plan.hosts[inventory_hostname].todo"
  tags: [drivers, rocm]

- name: Have DOCA
  ansible.builtin.import_role:
    name: rackrail.vllm.doca
  when: "'doca' in rackrail_plan.hosts[inventory_hostname].todo"
  tags: [drivers, doca]

- name: Have NVIDIA's driver
  ansible.builtin.import_role:
    name: rackrail.vllm.nvidia
  when: "'nvidia' in rackrail_plan.hosts[inventory_hostname].todo"
  tags: [drivers, nvidia]

- name: Flash the NICs' firmware
  ansible.builtin.import_role:
    name: rackrail.vllm.nic_firmware
  when: "'nic_firmware' in rackrail_plan.hosts[inventory_hostname].todo"
  tags: [nic_firmware]

# After the drivers, so that a new kernel has the new ones built for it.
- name: Install the system's security updates
  ansible.builtin.include_tasks: security_updates.yml
  when: machine_updates | default([]) | length > 0

- name: Tune the host
  ansible.builtin.import_role:
    name: rackrail.vllm.tuning
  when: "'tuning' in rackrail_plan.hosts[inventory_hostname].todo or machine_updates | default([]) | length > 0"
  tags: [drivers, tuning]

- name: Reboot the nodes that need it
  ansible.builtin.import_role:
    name: rackrail.vllm.reboot
  tags: [drivers, reboot]

- name: Plan again, now that the drivers show the GPUs and NICs
  ansible.builtin.include_role:
    name: rackrail.vllm.plan
  vars:
    plan_again: true
  when: not ansible_check_mode
  tags: [always]
