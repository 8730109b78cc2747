---
DOCUMENTATION:
  name: by_host
  short_description: One variable of several hosts
  description:
    - Gathers a variable, such as a registered result, into a mapping by host.
  author: Rackrail contributors (!UNKNOWN)
  positional: hosts, variable
  options:
    _input:
      description: Ansible's C(hostvars).
      type: dict
      required: true
    hosts:
      description: The hosts' names.
      type: list
      required: true
    variable:
      description: The variable's name.
      type: str
      required: true
EXAMPLES: |
  - name: Show each host's groups
    ansible.builtin.debug:
      msg: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'group_names') }}"
RETURN:
  _value:
    description: The value for each host.
    type: dict
