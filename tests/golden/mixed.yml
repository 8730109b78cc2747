---
# What the shipped inventories lack: pools, replicas on several nodes, a Ray cluster, secrets, and the add-ons.
gpu_nodes:
  hosts:
    gpu[01:04]:
  vars:
    ansible_host: "{{ inventory_hostname }}.example.com"
    rackrail_rail_interfaces: [eth2, eth3]
    rackrail_gpu_model: MI300X
    rackrail_gpu_count: 8
    rackrail_webui: {host: gpu01, admin_email: ops@example.com}
    rackrail_monitoring: {host: gpu02}
    rackrail_services:
      pools:
        model: org/model
        engine: {image: "vllm/vllm-openai-rocm:v0.32.0"}
        hosts: gpu01,gpu02
        gpus_per_node: 4
        prefill: {}
        decode: {}
      pair:
        model: /mnt/models/own
        engine: {image: "vllm/vllm-openai-rocm:v0.32.0"}
        replicas: 2
        gpus_per_node: 2
        layout: {tensor: 2, pipeline: 2}
        port: 8001
        env: {OWN_TOKEN: not-a-real-token}
    rackrail_ray_clusters:
      work:
        engine: {image: "rocm/ray:2.56.1"}
        hosts: gpu03,gpu04
        gpus_per_node: 4
