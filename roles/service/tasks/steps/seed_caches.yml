---
- name: "{{ service_step.subject }}: offer it the compile caches of {{ service_step.source }}"  # noqa: name[template]
  rackrail.vllm.compile_cache:
    step: offer
    replica: "{{ service_step.source }}"
    fingerprint: "{{ service_step.fingerprint }}"
    address: "{{ service_step.addresses[inventory_hostname] }}"
  register: service_seed
  no_log: true
  when: inventory_hostname in service_step.addresses

- name: Take the compile caches
  rackrail.vllm.compile_cache:
    step: take
    replica: "{{ service_step.subject }}"
    offer: "{{ service_offer }}"
  vars:
    service_offer: "{{ hostvars[service_step.senders[inventory_hostname]].service_seed.offer | default(none) }}"
  when: inventory_hostname in service_step.senders and service_offer is not none

- name: Withdraw the offer
  rackrail.vllm.compile_cache:
    step: withdraw
    replica: "{{ service_step.source }}"
  when: service_seed.offer | default(none) is not none
