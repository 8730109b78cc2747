---
gpu_exporters:
  amd:
    image: rocm/device-metrics-exporter:v1.4.2
    port: 5000
    options: [--device=/dev/kfd, --device=/dev/dri, "--volume=/sys:/sys:ro"]
  nvidia:
    image: nvcr.io/nvidia/k8s/dcgm-exporter:4.4.2-4.7.0-ubuntu22.04
    port: 9400
    options: [--gpus=all, --cap-add=SYS_ADMIN]

# The hosts that are drained, by their own last word or by all of their peers', of which one may have been away.
# In an alert, DRAINED stands for this.
drained: >-
  (last_over_time(rackrail_node_maintenance[7d]) == 1
  or label_replace(min by (peer) (rackrail_peer_drained) == 1, "host", "$1", "peer", "(.*)"))

alerts:
  RackrailNodeDown:
    when: up{job="rackrail-node"} == 0 unless on (host) DRAINED
    for: 1m
    severity: critical
    says: "{{ $labels.host }} does not answer at its cluster address."
  RackrailServiceDown:
    when: >-
      (max by (service, pool) (rackrail_replica_serving) == 0
      or (max by (service, pool) (up{job="rackrail-engine"}) == 0 unless on (service, pool) rackrail_replica_serving == 1))
      and on (service, pool)
      ((up{job="rackrail-engine"} unless on (host) DRAINED or rackrail_replica_serving) unless on (replica) rackrail_replica_drained == 1)
    for: 1m
    severity: critical
    says: "No replica of {{ $labels.service }} serves. Run rackrail status."
  RackrailGatewayDown:
    when: up{job="rackrail-gateway"} == 0 unless on (host) DRAINED
    for: 1m
    severity: critical
    says: "The gateway on {{ $labels.host }} does not answer. Run rackrail status."
  RackrailUsageUnwritten:
    when: max_over_time(rackrail_gateway_usage_unwritten[5m]) == 1
    for: 0s
    severity: critical
    says: "The gateway on {{ $labels.host }} cannot write its usage, and holds no limit. See that its disk has room."
  RackrailReplicaGaveUp:
    when: max by (service, replica) (rackrail_replica_phase{phase="failed"})
    for: 0s
    severity: critical
    says: "{{ $labels.replica }} has stopped trying to start. Run rackrail doctor."
  RackrailReplicaNotServing:
    when: min by (service, replica) (rackrail_replica_serving) == 0 unless on (replica) rackrail_replica_drained == 1
    # Longer than a large model takes to load.
    for: 40m
    severity: warning
    says: "{{ $labels.replica }} has not served for 40 minutes. Run rackrail status."
  RackrailReplicaRestarted:
    when: max by (service, replica) (increase(rackrail_replica_restarts_total[30m])) > 0
    for: 0s
    severity: warning
    says: "{{ $labels.replica }} was restarted by its supervisors. rackrail doctor says why."
  RackrailCacheFull:
    when: >-
      max by (service, replica) (vllm:kv_cache_usage_perc) > 0.95
      and sum by (service, replica) (vllm:num_requests_waiting) > 0
    for: 15m
    severity: warning
    says: "Requests wait for KV cache on {{ $labels.replica }}. Add a replica."
  RackrailRdmaPortDown:
    when: rackrail_rdma_port_active == 0 unless on (host) DRAINED
    for: 1m
    severity: critical
    says: "{{ $labels.host }} {{ $labels.device }} is not active. Run rackrail check --fabric."
  RackrailRdmaErrors:
    when: >-
      increase(rackrail_rdma_counter_total{counter=~"link_downed|symbol_error|port_rcv_errors|local_ack_timeout_err"}[10m]) > 0
      unless on (host) max_over_time(rackrail_node_maintenance[15m]) == 1
    for: 0s
    severity: warning
    says: "{{ $labels.host }} {{ $labels.device }} counts {{ $labels.counter }}. Check its cable and switch port."
  RackrailHardwareFault:
    when: rackrail_hardware_finding{fatal="true"}
    for: 0s
    severity: critical
    says: "{{ $labels.device }} of {{ $labels.host }} fails the check {{ $labels.check }}. Run rackrail status, then rackrail repair."
  RackrailNodeUnfit:
    when: rackrail_node_unfit == 1 unless on (host) rackrail_hardware_finding{fatal="true"}
    for: 5m
    severity: warning
    says: "{{ $labels.host }} has drained itself for a fault that no longer shows. Run rackrail history, and reboot or resume it."
  RackrailNodeBehind:
    when: rackrail_node_behind == 1 unless on (host) DRAINED
    for: 15m
    severity: warning
    says: "{{ $labels.host }} has missed a change, and serves nobody. Run rackrail repair."
  RackrailGpuErrors:
    when: >-
      increase(gpu_ecc_uncorrect_total[30m]) > 0 or increase(amd_gpu_ecc_uncorrect_total[30m]) > 0
      or (changes(DCGM_FI_DEV_XID_ERRORS[30m]) > 0 and DCGM_FI_DEV_XID_ERRORS > 0)
    for: 0s
    severity: critical
    says: "A GPU of {{ $labels.host }} reports errors. Run rackrail check."

# Each line is a legend and its query.
panels:
  - title: Tokens a second
    lines:
      "{{service}} out": sum by (service) (rate(vllm:generation_tokens_total{service=~"$service"}[$__rate_interval]))
      "{{service}} in": sum by (service) (rate(vllm:prompt_tokens_total{service=~"$service"}[$__rate_interval]))
  - title: Time to the first token, p99
    unit: s
    lines:
      "{{service}}": >-
        histogram_quantile(0.99, sum by (service, le)
        (rate(vllm:time_to_first_token_seconds_bucket{service=~"$service"}[$__rate_interval])))
  - title: Time between tokens, p99
    unit: s
    lines:
      "{{service}}": >-
        histogram_quantile(0.99, sum by (service, le)
        (rate(vllm:inter_token_latency_seconds_bucket{service=~"$service"}[$__rate_interval])))
  - title: Requests
    lines:
      "{{replica}} running": sum by (replica) (vllm:num_requests_running{service=~"$service"})
      "{{replica}} waiting": sum by (replica) (vllm:num_requests_waiting{service=~"$service"})
  - title: KV cache in use, on the fullest rank
    unit: percentunit
    lines:
      "{{replica}}": max by (replica) (vllm:kv_cache_usage_perc{service=~"$service"})
  - title: Prefix cache hits
    unit: percentunit
    lines:
      "{{replica}}": >-
        sum by (replica) (rate(vllm:prefix_cache_hits_total{service=~"$service"}[$__rate_interval]))
        / sum by (replica) (rate(vllm:prefix_cache_queries_total{service=~"$service"}[$__rate_interval]))
  - title: Requests ended and preempted, a second
    lines:
      "{{finished_reason}}": sum by (finished_reason) (rate(vllm:request_success_total{service=~"$service"}[$__rate_interval]))
      preempted: sum(rate(vllm:num_preemptions_total{service=~"$service"}[$__rate_interval]))
  - title: Replicas that serve
    lines:
      "{{service}}": sum by (service) (min by (service, replica) (rackrail_replica_serving{service=~"$service"}))
  - title: Restarts in the last hour
    lines:
      "{{replica}}": max by (replica) (increase(rackrail_replica_restarts_total{service=~"$service"}[1h]))
  - title: RDMA sent
    unit: bps
    lines:
      "{{host}} {{device}}": 8 * rate(rackrail_rdma_sent_bytes_total[$__rate_interval])
  - title: RDMA errors and retries, a second
    lines:
      "{{host}} {{device}} {{counter}}": >-
        rate(rackrail_rdma_counter_total{counter=~".*err.*|link_downed|out_of_sequence"}[$__rate_interval]) > 0
  - title: GPUs busy
    unit: percent
    lines:
      "{{host}}": avg by (host) ({__name__=~"(amd_)?gpu_gfx_activity|DCGM_FI_DEV_GPU_UTIL"})
  - title: Tokens a second through the gateway
    lines:
      "{{key}} {{model}} out": sum by (key, model) (rate(rackrail_gateway_completion_tokens_total[$__rate_interval]))
      "{{key}} {{model}} in": sum by (key, model) (rate(rackrail_gateway_prompt_tokens_total[$__rate_interval]))
  - title: Tokens through the gateway in the last day
    lines:
      "{{key}}": >-
        sum by (key) (increase(rackrail_gateway_prompt_tokens_total[1d]) + increase(rackrail_gateway_completion_tokens_total[1d]))
  - title: The gateway's answers, a second
    lines:
      "{{key}} {{status}}": sum by (key, status) (rate(rackrail_gateway_answers_total[$__rate_interval]))
