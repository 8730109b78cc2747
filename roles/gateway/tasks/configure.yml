---
- name: Configure the gateway
  rackrail.vllm.gateway:
    state: "{{ gateway_here.state }}"
    planned: "{{ gateway_planned.planned }}"
    secrets: "{{ hostvars.localhost.gateway_secrets }}"
    site_ports: "{{ omit if gateway_here.site_ports is none else gateway_here.site_ports }}"
    pip_index: "{{ rackrail_pip_index | default(omit, true) }}"
