---
DOCUMENTATION:
  name: new_authority
  short_description: "Internal: A new certificate authority for a cluster"
  description:
    - Each call makes another. Use it only where C(no_log) applies.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  options:
    _input:
      description: The cluster's id, which becomes part of the authority's name.
      type: str
      required: true
RETURN:
  _value:
    description: Its certificate and then its key, as PEM.
    type: str
