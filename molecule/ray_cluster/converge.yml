---
- name: Converge
  ansible.builtin.import_playbook: ../../site.yml
  vars:
    rackrail_services: {}
    rackrail_ray_clusters:
      work:
        engine: "{{ lab_engine_image }}"
        apps:
          greet:
            folder: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/app"
            import_path: greeter:build
            args: {greeting: Hello}
            health: {path: "?name=lab", expect: "Hello, lab"}
