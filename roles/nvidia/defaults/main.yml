---
nvidia_version: "{{ rackrail_nvidia_version | default(none) }}"
nvidia_modules: "{{ rackrail_nvidia_modules | default(none) }}"
nvidia_cuda_version: "{{ rackrail_cuda_version | default(none) }}"
nvidia_containers: "{{ rackrail_plan.work.hosts[inventory_hostname].machine.containers | default(true) }}"
nvidia_toolkit_version: "{{ rackrail_container_toolkit_version | default(none) }}"
