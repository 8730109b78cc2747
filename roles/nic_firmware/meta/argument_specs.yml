---
argument_specs:
  main:
    short_description: Flash ConnectX cards with the images that are named, and with no others
    options:
      nic_firmware_images:
        description: A list, each with C(source), C(sha256), C(psid), C(version) and perhaps C(downgrade).
        type: raw
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.nic_firmware
            nic_firmware_images:
              - source: /srv/firmware/connectx7.bin
                sha256: "{{ checksum_from_the_download_page }}"
                psid: MT_0000000838
                version: 28.46.3048
          - role: rackrail.vllm.reboot
