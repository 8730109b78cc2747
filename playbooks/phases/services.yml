---
- name: Start and verify the services
  tags: [service]
  block:
    # The replicas' places follow from the models' configs, which may have come since the map was stored.
    - name: Store the replicas' places
      ansible.builtin.include_role:
        name: rackrail.vllm.membership
      when: "'membership' in rackrail_plan.hosts[inventory_hostname].todo and not ansible_check_mode"

    # Tags may have left the fabric out, and no engine starts with its ports open.
    - name: Close the engines' ports
      ansible.builtin.include_role:
        name: rackrail.vllm.firewall
        apply:
          tags: [firewall]
      when: "'firewall' in rackrail_plan.hosts[inventory_hostname].todo and not ansible_check_mode"
      tags: [firewall]

    - name: Roll the services out
      ansible.builtin.include_role:
        name: rackrail.vllm.service
        tasks_from: stages
      vars:
        service_all_steps: "{{ rackrail_plan.work.steps }}"
        service_stages: "{{ rackrail_plan.work.stages }}"

    - name: Show the endpoints
      ansible.builtin.debug:
        msg: "{{ item }} answers at {{ (rackrail_plan.services | combine(rackrail_plan.ray_clusters))[item].url }}"
      loop: "{{ rackrail_plan.work.stages | map(attribute='verifies') | flatten | unique | reject('in', service_failed | default([])) }}"
      when: inventory_hostname == ansible_play_hosts | first
