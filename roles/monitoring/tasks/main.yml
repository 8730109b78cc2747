---
- name: Have the images
  ansible.builtin.include_role:
    name: rackrail.vllm.engine
    tasks_from: image
  vars:
    engine_image: "{{ monitoring_image.image }}"
    engine_file: "{{ monitoring_image.file }}"
  loop: "{{ monitoring_planned.images | default([]) }}"
  loop_control:
    loop_var: monitoring_image
  when: not ansible_check_mode

- name: Run the exporters and Prometheus
  rackrail.vllm.monitoring:
    exporter: "{{ monitoring_planned.exporter | default(omit, true) }}"
    gpu_exporter: "{{ monitoring_planned.gpu_exporter | default(omit, true) }}"
    prometheus: "{{ monitoring_planned.prometheus | default(omit, true) }}"
  when: monitoring_planned | length > 0
