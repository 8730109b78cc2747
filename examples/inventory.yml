---
# A Ray cluster for all of these examples, on AMD's image. Put your own hosts in.
gpu_nodes:
  hosts:
    gpu01.example.com:
    gpu02.example.com:
  vars:
    rackrail_gpu_model: MI300X
    rackrail_gpu_count: 8
    rackrail_rail_interfaces: [eth2, eth3, eth4, eth5, eth6, eth7, eth8, eth9]
    rackrail_nfs_source: nfs.example.com:/shared
    rackrail_storage_path: /mnt/shared

    rackrail_ray_clusters:
      work:
        engine:
          image: rocm/ray:ray-2.51.1_rocm7.0.0_ubuntu22.04_py3.12_pytorch2.9.0
          ray_version: 2.51.1
        models: [google-t5/t5-small, google-bert/bert-base-cased, Qwen/Qwen2-7B-Instruct]
        apps:
          translate:
            folder: translate
            import_path: translator:build
            deployments:
              Translator: {num_replicas: 2, ray_actor_options: {num_gpus: 0.25}}
            health: {path: "?text=Hello%20world", expect: Bonjour}
          imagine:
            folder: imagine
            import_path: imagine:build
            requirements: [diffusers==0.35.2]
            health: {path: "?prompt=a%20cat"}
