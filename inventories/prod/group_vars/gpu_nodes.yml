---
# DeepSeek-R1 with expert parallelism 16 over MoRI, on two nodes of eight MI300X or MI325X.
# docs/reference/settings.md describes every setting.

# A login with sudo, if it is not your own.
# ansible_user: ubuntu

rackrail_rail_interfaces: [eth2, eth3, eth4, eth5, eth6, eth7, eth8, eth9]
rackrail_rail_subnet: 192.168.50.0/24
rackrail_rail_mtu: 4200

rackrail_nfs_source: nfs.example.com:/shared
rackrail_storage_path: /mnt/shared
rackrail_hub_token: "{{ lookup('ansible.builtin.env', 'HF_TOKEN') }}"

# AMD asks for this on a bare server, where ACS sends GPU traffic through the processor. It has no effect in a guest.
rackrail_disable_acs: true

# Drivers that work are kept. The kernel's own do not work for MoRI, so a bare server gets AMD's and NVIDIA's.
# These lines ask for exactly the guide's, and allow the reboot that a new driver takes.
# rackrail_amdgpu_version: 7.0.2
# rackrail_rocm_version: 7.0.2
# rackrail_doca_version: 2.9.3
# rackrail_reboot: true

# For plans made offline. A node that shows another number of GPUs is refused.
rackrail_gpu_model: MI300X
rackrail_gpu_count: 8

rackrail_services:
  deepseek:
    recipe: deepseek-r1-mori
    # As in AMD's guide, the recipe runs this image privileged and with trust-remote-code, so the publishers of the image
    # and of the model get root on your nodes. To limit that, give the image by its digest (NAME@sha256:...) and the
    # model a `revision`, or try `privileged: false` in `engine` and `trust-remote-code: false` in `args`.
    model: EmbeddedLLM/deepseek-r1-FP8-Dynamic
    engine: {image: "aigmkt/vllm:mori_rocm6.4.1_20251105"}
    # One rank for each GPU, so two more hosts make it 32.
    layout: {data: auto, expert: true}
    all2all: mori
    port: 8777
    args: {max-model-len: 8192}
