---
- name: Verify
  hosts: node2
  gather_facts: false
  module_defaults:
    ansible.builtin.uri: {body_format: json, use_proxy: false}
  tasks:
    - name: Try to sign up
      ansible.builtin.uri:
        url: http://127.0.0.1:3000/api/v1/auths/signup
        method: POST
        body: {name: visitor, email: visitor@example.com, password: a long enough password}
        status_code: 403

    - name: Sign in
      ansible.builtin.uri:
        url: http://127.0.0.1:3000/api/v1/auths/signin
        method: POST
        body:
          email: admin@localhost
          password: "{{ lookup('ansible.builtin.file', inventory_dir ~ '/credentials/open-webui.password') }}"
      register: login

    - name: Find the service among its models
      ansible.builtin.uri:
        url: http://127.0.0.1:3000/api/models
        headers: {Authorization: "Bearer {{ login.json.token }}"}
      register: models
      failed_when: models.json.data | map(attribute='id') != ['smol']
