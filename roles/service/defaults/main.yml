---
service_state: present
service_only_trials: false
