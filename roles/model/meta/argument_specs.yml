---
argument_specs:
  main:
    short_description: Download a model from the hub or S3, check every shard on every node, and hash its files
    options:
      model_path:
        description: The model's folder.
        type: str
      model_id:
        description: The model's id on the hub, or C(s3://BUCKET/FOLDER). Without one, the folder is only checked.
        type: str
      model_weights:
        description: Which set to take from a repository that has both Mistral's consolidated files and the usual shards.
        type: str
        choices: [shards, consolidated, all]
      model_revision:
        description: A branch, tag or commit.
        type: str
      model_download:
        description: Whether this node downloads it. Of the nodes that share the folder, only one may.
        type: bool
      model_reader:
        description: The node that hashes the files for this one, where they share the folder. Defaults to this node.
        type: str
      model_hash_only:
        description: Only hash the files. O(model_path) may then be any file or folder.
        type: bool
      model_config_only:
        description: Download only the config and the list of files, which are enough to plan with.
        type: bool
      model_wait:
        description: If false, the download is only begun, and a later use of the role waits for it.
        type: bool
      model_token:
        description: The hub's token. Defaults to C(rackrail_hub_token).
        type: str
        no_log: true
      model_env:
        description: A mapping of variables for the download. Defaults to C(rackrail_hub_env).
        type: raw
      model_depot:
        description: "Internal: The model's files on the controller, in place of the hub. The plan lists them, where there is a depot."
        type: dict
      model_tools:
        description: The folder of the venv for huggingface_hub and boto3.
        type: str
      model_planned:
        description: "Internal: The plan's values for the path, id, revision, download, reader and hash_only, without the prefix."
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.model
            model_id: Qwen/Qwen3-32B
            model_path: /srv/models/Qwen/Qwen3-32B
