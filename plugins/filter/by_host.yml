---
DOCUMENTATION:
  name: by_host
  short_description: "Internal: One variable of several hosts"
  description:
    - Gathers a variable, such as a registered result, into a mapping by host.
    - It is for the collection's own roles and playbooks, and can change in any release.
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
RETURN:
  _value:
    description: The value for each host.
    type: dict
