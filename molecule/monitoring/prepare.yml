---
- name: Have Docker and the engine's image
  ansible.builtin.import_playbook: ../../site.yml

- name: Make an image of Debian's Prometheus, since the makers' registry is out of reach
  hosts: node1
  become: true
  gather_facts: false
  tasks:
    - name: Lay the package over the engine's image, for its C library
      ansible.builtin.shell: |
        set -e
        cd "$(mktemp -d)"
        apt-get download prometheus
        dpkg-deb --extract prometheus_*.deb root
        docker create --name=draft {{ lab_engine_image.image | quote }}
        docker cp root/usr/bin/. draft:/usr/bin
        docker commit draft prometheus:1
        docker rm draft
      changed_when: true
