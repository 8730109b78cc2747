---
gateway_has_turn: >-
  {{ gateway_is_last
     or ('gateway' in rackrail_plan.work.awaits and rackrail_plan.work.shared.gateway.is_installed and not ansible_check_mode) }}
gateway_awaits_authority: "{{ gateway_has_turn and not gateway_is_last and rackrail_plan.work.authority.is_new | default(false) }}"
gateway_here: "{{ gateway_planned.hosts[inventory_hostname] }}"
# For the plan, which a host that is no node lacks.
gateway_of_nodes: "{{ hostvars[hostvars.localhost.gateway_node] }}"
gateway_watchdogs: "{{ gateway_of_nodes.rackrail_plan.work.shared.watchdog | default({}) }}"
