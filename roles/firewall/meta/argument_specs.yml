---
argument_specs:
  main:
    short_description: Close the engines' and Ray's ports to all but cluster members, and open ufw or firewalld to them
    options:
      firewall_members:
        description: IPv4 addresses that may connect, through an active ufw or firewalld too. Defaults to the plan's.
        type: list
        elements: str
      firewall_closed:
        description: Port ranges as C([first, last]), or none to close nothing. Defaults to the plan's.
        type: list
        elements: list
      firewall_open:
        description: Ports within those ranges that stay open. SSH always does.
        type: list
        elements: int
      firewall_doors:
        description: TCP ports to open to everyone in an active ufw or firewalld. Defaults to the plan's front doors.
        type: list
        elements: int
      firewall_site:
        description: Whether to manage openings in ufw and firewalld. Defaults to C(rackrail_firewall).
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.firewall
            firewall_members: [192.168.50.2, 192.168.50.3]
            firewall_closed: [[6379, 6379], [10001, 19999]]
