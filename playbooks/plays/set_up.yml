---
# site_phases names files in ../phases, in order.
- name: Set the nodes up
  hosts: "{{ query('rackrail.vllm.nodes', 'reached') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  vars:
    gateway_is_last: false
  tasks:
    - name: Choose the phases that have work
      ansible.builtin.include_tasks: ../phases/{{ site_phase }}.yml
      loop: "{{ site_phases | select('in', rackrail_plan.work.due) }}"
      loop_control: {loop_var: site_phase}
      tags: [always]
