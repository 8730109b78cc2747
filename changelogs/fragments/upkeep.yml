---
major_changes:
  - Runs go on around a node that is down, and around a service that fails. A node that comes back with old keys or an old
    release serves nobody until a run has reached it. That holds once this version has deployed the node.
  - repair - ``rackrail repair`` moves replicas from dead or unfit nodes to free GPUs, and takes fixed nodes back.
  - upgrade - ``rackrail upgrade`` takes the nodes through drivers, firmware and security updates, one replica at a time.
  - watchdog - Each node watches its GPUs and links, and drains itself for a fatal fault if others serve.
    ``rackrail_hardware_watch`` can make it only record.
minor_changes:
  - New commands and playbooks ``restart``, ``history``, ``prune`` and ``uninstall``.
  - check - ``--burn`` loads the idle GPUs, and names one that is wrong or slow. New checks are ``gpu_links``, ``temperature``,
    ``link_flaps`` and ``infiniband_mtu``, and ``ecc`` covers AMD's GPUs.
  - status - It tells ``healthy``, ``degraded`` and ``down`` apart as ``condition``, and shows load, GPUs, what runs, and ``nodes``.
  - monitoring - New alerts are ``RackrailHardwareFault``, ``RackrailNodeUnfit`` and ``RackrailNodeBehind``.
  - check - A failed check stops a deployment only on a node that is new, or on which a replica is to start.
bugfixes:
  - A planned drain counts as no restart, and fires no alert.
  - drain - The node's front doors fail ``/health`` while another host's are open, so cutting its power cuts no request that
    came through a load balancer.
  - rollback - A drained node no longer holds it up.
  - Taking a node away restarts no replica on other nodes.
breaking_changes:
  - A deployment no longer reboots a node under a running replica, even with ``rackrail_reboot``. Run ``rackrail upgrade`` for
    that change, with ``--force`` if a service has one replica, or stop the service first.
  - The hosts of a cluster ask each other on UDP port 32007. Rackrail opens it in ufw and firewalld. Open it in any other
    firewall between them, or a node that was away cannot learn that a key was revoked.
