---
nfs_server_path: "{{ rackrail_plan.work.hosts[inventory_hostname].nfs_server.path }}"
nfs_server_clients: "{{ rackrail_plan.work.hosts[inventory_hostname].nfs_server.clients }}"
