---
# A node of one lab gathers. Another lab, with no mirror, registry or proxy, deploys from that.
scenario:
  name: depot
ansible:
  playbooks:
    create: create.yml
