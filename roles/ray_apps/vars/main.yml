---
# The cluster's home, which its containers see too.
ray_apps_destination: /var/cache/rackrail/{{ ray_apps_cluster }}
