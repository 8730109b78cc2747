---
# What MoRI, NVSHMEM, DeepEP, UCX, NIXL, RCCL, AITER and FlashInfer say. docs/guides/troubleshooting.md has the format.
registration-flags:
  kind: rdma-userspace
  cause: The NIC refuses the access that MoRI asks for when it registers memory. Pensando NICs have no remote atomics.
  fix: On such a NIC, use a MoRI that can do without them (MORI_IO_DISABLE_ATOMIC_MR=1), with the provider of the node's driver.
  or: [no-peer-memory]
  lines: ["registerrdmamemoryregion failed*errno:22", "registerrdmamemoryregion failed*errno:95"]

symmetric-heap:
  kind: memory
  cause: The heap that the all-to-all backend shares between the GPUs is too small for its buffers.
  fix: Raise MORI_SHMEM_HEAP_SIZE or NVSHMEM_SYMMETRIC_SIZE, or lower max-num-batched-tokens.
  lines: [out of static heap memory, "nvshmem*not enough space for allocating memory"]

bootstrap-nic:
  kind: interface-selection
  cause: MoRI or NVSHMEM cannot set up its first connection on the NIC that it chose.
  fix: Set MORI_SOCKET_IFNAME or NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME on every node to its NIC on the cluster network.
  or: [blocked-port]
  lines: [uniqueid initialization failed, "failed*set mori_socket_ifname", acceptsocket timed out]

doorbell-not-mapped:
  kind: gpudirect
  cause: NVSHMEM may not map the NIC's doorbell, which the GPU needs in order to start RDMA itself.
  fix: Run the container privileged (`engine.privileged`), and load the driver with PeerMappingOverride=1 or install GDRCopy.
  lines: [cannot allocate mlx5dv_devx_uar]

no-nvshmem-transport:
  kind: gpudirect
  cause: NVSHMEM cannot set up GPU-driven RDMA. An earlier line of its own may say why.
  fix: Load nvidia-peermem, and the driver with PeerMappingOverride=1. Give the container /dev/infiniband.
  strength: hint
  passing: true
  or: [no-rdma-device, wrong-hca]
  lines:
    - "init failed for transport: ib"
    - unable to initialize any transports
    - "peer gpu*is not accessible, exiting"
    - neither nv_peer_mem, or nvidia_peermem detected

handles-across-nodes:
  kind: version-skew
  cause: DeepEP was given memory handles that hold only inside one node, for GPUs that NVLink joins across nodes.
  fix: Use a vLLM and a DeepEP that share memory by the fabric API. On ordinary nodes, give each eight ranks and --ipc=host.
  lines: ["deep_ep*invalid resource handle"]

all-to-all-timeout:
  kind: liveness
  cause: An all-to-all has waited in vain for a rank. That rank has failed, is far behind, or cannot be reached.
  fix: Look for an earlier error on each node. If there is none, `rackrail check --fabric` tests the rails.
  strength: hint
  or: [retries-exceeded]
  lines: ["deepep*timeout"]
  unless: [info]

no-ucx-transport:
  kind: rdma-userspace
  cause: UCX has no transport to its peer, or none for GPU memory. It may be built without verbs, CUDA or ROCm.
  fix: See `ucx_info -d` in the image, and leave UCX_TLS unset or put the GPU's transports in it.
  or: [wrong-hca, no-rdma-device]
  lines: ["ucx*error*no usable transports", "ucx*error*no *transport to", "ucx*error*cannot find remote protocol"]

kv-transfer-failed:
  kind: rdma-userspace
  cause: NIXL's backend has failed. The line of UCX before it says why.
  fix: See `ucx_info -d` in the image, and check UCX_NET_DEVICES on both pools.
  strength: consequence
  or: [no-peer-memory, blocked-port]
  lines: [nixl_err_backend]

pools-differ:
  kind: version-skew
  cause: Prefill and decode differ in their engine, model, data types or attention backend.
  fix: Give both pools the same ones.
  lines: [nixl compatibility hash mismatch]

scratch-reclaim:
  kind: driver-kernel
  cause: With this GPU firmware or HIP runtime, RCCL refuses to start unless scratch memory is never reclaimed.
  fix: Set HSA_NO_SCRATCH_RECLAIM=1 in the engine's environment, or update the firmware.
  lines: ["hsa_no_scratch_reclaim=1 must be set", please set hsa_no_scratch_reclaim=1]
  unless: [info]

multicast-refused:
  kind: driver-kernel
  cause: The NVSwitches refuse to set up multicast (NVLS), as they do when the fabric manager has lost track of a GPU.
  fix: Reset the GPUs and restart nvidia-fabricmanager. Until then, NCCL_NVLS_ENABLE=0 does without it.
  or: [fabric-manager]
  lines: [failed to bind nvlink sharp]

not-for-this-gpu:
  kind: version-skew
  cause: This release of the engine chose a kernel or a number format that the GPU does not have.
  fix: >-
    Turn that kernel off (for AITER's FP4, VLLM_ROCM_USE_AITER_FP4BMM=0) or use a newer image.
    If the weights have that format, take others or set `dtype`.
  lines:
    - "error*is not supported on gfx"
    - "error*not supported for the current gpu"
    - bfloat16 is only supported on gpus with compute capability
    - no valid attention backend found
  unless: [warning, "info "]

kernel-build:
  kind: startup-time-and-cache
  cause: A kernel that is compiled at its first use did not build. The compiler's own error is in the lines near this one.
  fix: Delete the build cache. If it fails again, use an image that has the kernel built for this GPU.
  strength: hint
  or: [built-for-another, disk-full]
  lines: [failed jit build, "ninja: build stopped", ninja build failed]

kernel-download:
  kind: proxy-offline
  cause: FlashInfer downloads kernels and headers at their first use, and could not.
  fix: Use an image that has flashinfer-cubin and flashinfer-jit-cache, or give the engine a proxy.
  lines: ["assertionerror*.h not found", "failed to get checksums.txt"]

bad-gpu-access:
  kind: version-skew
  cause: A kernel has trapped, or touched GPU memory that is not its own. That is nearly always a fault of the engine's kernels.
  fix: Try another image, or go without AITER, captured graphs or a quantised KV cache. If it is always one GPU, suspect that.
  strength: hint
  or: [gpu-fault, gpu-memory]
  lines:
    - memory access fault by gpu
    - an illegal memory access was encountered
    - hsa_status_error_memory_aperture_violation
    - hsa_status_error_exception
    - "amdgpu*illegal opcode in command stream"
