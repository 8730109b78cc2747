---
engine_planned: {}
engine_image: "{{ engine_planned.image | default('', true) }}"
engine_file: "{{ engine_planned.file | default('', true) }}"
engine_depot_file: "{{ rackrail_plan.work.depot.images[engine_image] | default('') }}"
engine_depot_room: "{{ rackrail_plan.work.depot.image_room[engine_image] | default(0) }}"
engine_venv: "{{ engine_planned.venv | default('', true) }}"
engine_python: "{{ engine_planned.python | default('python3') }}"
engine_requirements: "{{ engine_planned.requirements | default([]) }}"
engine_package: "{{ engine_planned.package | default('vllm') }}"
engine_install: "{{ engine_planned.install | default(true) }}"
engine_container_options: "{{ engine_planned.container_options | default(['--rm']) }}"
