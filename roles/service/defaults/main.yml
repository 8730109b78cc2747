---
service_state: present
service_only_trials: false
service_force: false
