---
- name: Have Docker and the engine's image
  ansible.builtin.import_playbook: ../../site.yml

- name: Make an image that starts as the makers' does, whose registry is out of reach
  hosts: node2
  gather_facts: false
  tasks:
    - name: Install their wheel
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", "{{ playbook_dir }}/install_open_webui.py"]
      delegate_to: localhost
      changed_when: true

    - name: Lay it over the engine's image, for its Python
      become: true
      ansible.builtin.shell: |
        set -e
        docker create --name=draft {{ lab_engine_image.image | quote }}
        docker cp /mnt/shared/open-webui draft:/open-webui
        docker commit --change='ENV PYTHONPATH=/open-webui USE_SLIM_DOCKER=true FROM_INIT_PY=true' \
          --change='ENTRYPOINT ["sh", "-c"]' \
          --change='CMD ["exec /usr/bin/python3 -m uvicorn open_webui.main:app --host $HOST --port $PORT"]' \
          draft open-webui:1
        docker rm draft
      changed_when: true
