---
- name: Verify
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Ask the application with the key, without it, and beside its route
      ansible.builtin.uri:
        url: http://192.168.50.2:8100{{ item.path }}
        headers:
          Authorization: Bearer {{ lookup('ansible.builtin.file', inventory_dir ~ '/credentials/work.key') if item.keyed else 'wrong' }}
        status_code: "{{ item.status }}"
        use_proxy: false
      loop:
        - {path: "/greet?name=x", keyed: true, status: 200}
        - {path: "/greet?name=x", keyed: false, status: 401}
        - {path: /-/routes, keyed: true, status: 404}
