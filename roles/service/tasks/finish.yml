---
- name: Give the front door its final form
  ansible.builtin.include_tasks: door.yml
  vars:
    service_door_wanted: "{{ service_door.final }}"
    service_door_on: "{{ service_door.final_on }}"
    service_door_has_new_secrets: "{{ service_door.is_held_back }}"
  when: inventory_hostname in service_door.final_on

- name: Verify the endpoint as clients will find it
  ansible.builtin.include_role:
    name: rackrail.vllm.verify
  vars:
    verify_service: "{{ service_door.last_proof }}"
    verify_every_door: true
  when: service_door.is_held_back and inventory_hostname == service_plan.services[service_door.last_proof].head and not ansible_check_mode

- name: Take the front door off the nodes that have left the service
  rackrail.vllm.front_door:
    service: "{{ service_name }}"
    state: absent
  when: inventory_hostname in service_door.leaving

- name: Report the doors that keep the old keys
  ansible.builtin.fail:
    msg: |-
      services.{{ service_name }}: its keys have changed, but not in the door on {{ service_door.unreached | join(', ') }}, which this run leaves out.
        That door takes the old keys whenever it is up. Deploy again as soon as it can be reached.
  run_once: true
  when: service_door.unreached | length > 0 and not ansible_check_mode
