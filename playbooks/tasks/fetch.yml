---
# A download that fails must not keep the other services from being deployed. Its own service is then refused.
- name: Fetch {{ item }}
  any_errors_fatal: false
  when: item not in fetch_failed | default([])
  block:
    - name: Run the role {{ fetch_role }}
      ansible.builtin.include_role:
        name: rackrail.vllm.{{ fetch_role }}
      vars:
        engine_planned: "{{ rackrail_plan.work.hosts[inventory_hostname].artifacts[item] }}"
        model_planned: "{{ rackrail_plan.work.hosts[inventory_hostname].artifacts[item] }}"
  rescue:
    - name: Go on to the next
      ansible.builtin.set_fact:
        fetch_failed: "{{ fetch_failed | default([]) | union([item]) }}"
