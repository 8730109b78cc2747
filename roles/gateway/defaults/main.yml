---
gateway_planned: "{{ hostvars.localhost.gateway_work }}"
gateway_is_last: true
