---
DOCUMENTATION:
  name: service_secrets
  short_description: "Internal: The secrets that the plan leaves out"
  description:
    - Gives a service's own keys, its certificate, and its variables that are secret. Use it only where C(no_log) applies.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  positional: replica, host_env, inventory_dir, ray_clusters
  options:
    _input:
      description: The value of C(rackrail_services).
      type: dict
      required: true
    replica:
      description: The name of the service, or of one of its replicas.
      type: str
      required: true
    host_env:
      description: The value of C(rackrail_engine_env).
      type: dict
    inventory_dir:
      description: The folder at which the paths in C(tls) start.
      type: str
      default: .
    ray_clusters:
      description: The value of C(rackrail_ray_clusters).
      type: dict
    spec:
      description:
        - The node's part of the release, from M(rackrail.vllm.plan). The result then has the values that it hides.
        - Without it, the result lacks the secrets in flags, and those that are secret only for coming from a vault.
      type: dict
    ray_args:
      description: The value of C(rackrail_ray_args).
      type: dict
    trial:
      description: The value of C(rackrail_trial).
      type: raw
RETURN:
  _value:
    description: C(api_key), empty if it is generated, and C(env), C(apps) and C(door) as JSON.
    type: dict
