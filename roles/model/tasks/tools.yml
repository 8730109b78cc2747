---
- name: Install Python's venv module
  ansible.builtin.include_role:
    name: rackrail.vllm.packages
  vars:
    packages_wanted: [python3-venv]

- name: Install huggingface_hub
  rackrail.vllm.venv:
    path: "{{ model_tools }}"
    requirements:
      - huggingface_hub==2.8.0; python_version >= "3.10"
      - huggingface_hub==0.36.0; python_version < "3.10"
    index: "{{ rackrail_pip_index | default(omit, true) }}"
  when: not model_id.startswith('s3://')

# The extra brings the CRCs that S3 uses as checksums.
- name: Install boto3
  rackrail.vllm.venv:
    path: "{{ model_tools }}"
    requirements:
      - boto3[crt]==1.45.11; python_version >= "3.10"
      - boto3[crt]==1.42.97; python_version < "3.10"
    index: "{{ rackrail_pip_index | default(omit, true) }}"
  when: model_id.startswith('s3://')
