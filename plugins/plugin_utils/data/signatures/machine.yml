---
# docs/guides/troubleshooting.md has the format.
memlock:
  kind: host-limits
  cause: The process may not lock enough memory for RDMA.
  fix: Run it with `--ulimit memlock=-1 --cap-add IPC_LOCK`, or LimitMEMLOCK=infinity in its unit.
  lines:
    - "ibv_reg_mr*cannot allocate memory"
    - "ibv_create_cq*cannot allocate memory"
    - "ibv_create_qp*cannot allocate memory"
    - "couldn't allocate mr with error=12"
    - "registerrdmamemoryregion failed*errno:12"
    - "rlimit_memlock is"
    - "please set max locked memory"

shared-memory:
  kind: host-limits
  cause: /dev/shm is too small, or full of what earlier starts left.
  fix: Run the container with --ipc=host or a large --shm-size, and delete stale /dev/shm/nccl-* files.
  lines:
    - error while creating shared memory segment
    - "failed to extend /dev/shm"
    - "/dev/shm*no space left on device"
    - "posix_fallocate*failed"
    - insufficient shared memory
    - "object store size*exceeds /dev/shm size"
    - "unable to write to file </torch_"
    - "insufficient space in /dev/shm"
    - failed to create shared memory file
    - error while attaching to shared memory segment
    - "insufficient space in*--shm-size"

bus-error:
  kind: host-limits
  cause: A process touched shared memory or a mapped file that was not there. /dev/shm is usually too small.
  fix: Run the container with --ipc=host or a large --shm-size.
  strength: hint
  lines: ["fatal python error: bus error", "bus error (core dumped)", "caught signal 7 (bus error", sigbus]

disk-full:
  kind: host-limits
  cause: A disk is full.
  fix: Free it, or move the model, Docker's data or Ray's --temp-dir to a larger one.
  lines: [no space left on device, disk quota exceeded, outofdiskerror, not enough free disk space]

disk-nearly-full:
  kind: host-limits
  cause: The disk of Ray's session is nearly full.
  fix: Free it, or give `ray start` another --temp-dir.
  strength: hint
  passing: true
  lines: ["is over 95% full"]

open-files:
  kind: host-limits
  cause: The process has reached its limit of open files.
  fix: Raise it with `--ulimit nofile=1048576`, or LimitNOFILE in its unit.
  lines: [too many open files]
  unless: [this can cause]

threads:
  kind: host-limits
  cause: The process may not start more threads.
  fix: Raise the container's --pids-limit, TasksMax or `ulimit -u`, or give `ray start` fewer --num-cpus.
  lines:
    - "can't start new thread"
    - "pthread_create failed"
    - "thread creation failed"
    - "thread: resource temporarily unavailable"
    - "fork: retry: resource temporarily unavailable"

socket-path:
  kind: host-limits
  cause: A Unix socket's path is longer than the kernel allows.
  fix: Give Ray a shorter --temp-dir, and vLLM a shorter TMPDIR.
  lines: [af_unix path length cannot exceed, af_unix path too long, "ipc path*is longer than"]

ray-hides-gpus:
  kind: gpu-visibility
  cause: A rank asks for a GPU that its process cannot see. Ray or a *_VISIBLE_DEVICES variable has narrowed them.
  fix: Let one variable choose the GPUs. On AMD with Ray, set RAY_EXPERIMENTAL_NOSET_HIP_VISIBLE_DEVICES=1.
  or: [too-few-gpus]
  lines: [invalid device ordinal, invalid device id, hiperrorinvaliddevice]

visible-devices-disagree:
  kind: gpu-visibility
  cause: The variables that choose the GPUs are empty, or contradict each other.
  fix: Set only HIP_VISIBLE_DEVICES on AMD or CUDA_VISIBLE_DEVICES on NVIDIA, before Ray starts.
  lines:
    - please use hip_visible_devices instead of rocr_visible_devices
    - "inconsistent values found*visible_devices"
    - "visible_devices is set to empty string"
    - "hip_visible_devices contains more devices than"
    - "attempting to start raylet with*but*visible_devices contains"
    - duplicate gpu detected
    - inconsistent gpu visibility env vars
    - multiple ranks are using the same gpu

no-gpu:
  kind: gpu-visibility
  cause: The process sees no GPU.
  fix: Give the container `--device /dev/kfd --device /dev/dri` or `--gpus all`, and check *_VISIBLE_DEVICES.
  or: [driver-not-loaded]
  lines:
    - no hip gpus are available
    - no cuda gpus are available
    - no cuda-capable device is detected
    - no rocm-capable device is detected
    - hiperrornodevice
    - failed to infer device type
    - device string must not be empty
    - found no nvidia driver on your system
    - "libcuda.so.1: cannot open shared object"
    - "could not select device driver*gpu"
    - "unknown or invalid runtime name: nvidia"
    - unresolvable cdi devices
    - "current node has no gpu available"
    - "ray does not allocate any gpus on the driver node"
    - failed to open libnvidia-ml.so
    - cannot start without gpu

device-permissions:
  kind: gpu-visibility
  cause: The user may not open the GPU's device files.
  fix: Add it to the groups of /dev/kfd and /dev/dri, in a container by the node's numbers.
  lines:
    - "/dev/kfd*permission denied"
    - "/dev/kfd*operation not permitted"
    - "/dev/dri/*permission denied"
    - 'is not member of "render" group'
    - 'is not member of "video" group'
    - "nvml: insufficient permissions"

gpus-taken-away:
  kind: gpu-visibility
  cause: A running container has lost its NVIDIA devices, as happens at a `systemctl daemon-reload`.
  fix: Restart it. To keep them, pass each /dev/nvidia* as --device too, or use CDI.
  lines: ["failed to initialize nvml: unknown error", nvmlerror_unknown]

driver-and-library-differ:
  kind: driver-kernel
  cause: The driver's libraries were upgraded under the loaded kernel module.
  fix: Reboot, and hold the driver's packages against unattended upgrades.
  lines:
    - driver/library version mismatch
    - "nvrm: api mismatch"
    - nvmlerror_librmversionmismatch

image-has-a-driver:
  kind: driver-kernel
  cause: The process has loaded another libcuda than the node's driver's, usually the image's own compatibility library.
  fix: Put the node's driver folders (/usr/lib/x86_64-linux-gnu, /usr/lib64) first in LD_LIBRARY_PATH, or use another image.
  or: [driver-and-library-differ]
  lines: [unsupported display driver / cuda driver combination]

driver-too-old:
  kind: driver-kernel
  cause: The node's driver is older than the engine's CUDA needs.
  fix: Upgrade the driver, or use an image that is built for an older CUDA.
  lines:
    - driver version is insufficient for cuda runtime
    - the nvidia driver on your system is too old
    - "unsatisfied condition: cuda>="
    - forward compatibility was attempted on non supported hw
    - ptx was compiled with an unsupported toolchain
    - "cuda driver version found is*minimum requirement is"

driver-not-loaded:
  kind: driver-kernel
  cause: The GPU's kernel module is not loaded, as happens after a kernel upgrade that it was not built for.
  fix: See `dkms status`, install the running kernel's headers, and load the module.
  lines:
    - "couldn't communicate with the nvidia driver"
    - rock module is not loaded
    - "rock module is not live"
    - "module amdgpu not found"
    - "module nvidia not found"
    - "nvml error: driver not loaded"
    - nvmlerror_drivernotloaded
    - amdsmi_status_driver_not_loaded
    - "driver not initialized (amdgpu not found"
    - "/dev/kfd*no such file or directory"
    - "amdgpu: unknown symbol"
    - "disagrees about version of symbol"
    - "could not insert 'amdgpu'"
    - "could not insert 'nvidia'"

module-not-built:
  kind: driver-kernel
  cause: The driver does not build for this kernel, or the kernel's headers are missing.
  fix: Install the headers, and use a kernel that the driver's release supports.
  lines:
    - bad return status for module build on kernel
    - "your kernel headers for kernel*cannot be found"
    - "error processing package*-dkms"

secure-boot:
  kind: driver-kernel
  cause: Secure Boot refuses the driver's module.
  fix: Enrol DKMS's key with mokutil, or turn Secure Boot off.
  lines: ["could not insert*key was rejected by service", "could not insert*required key not available"]

fabric-manager:
  kind: driver-kernel
  cause: NVIDIA's fabric manager does not run, or is not of the driver's exact version.
  fix: Install the one of the driver's version, and start nvidia-fabricmanager.
  lines:
    - system not yet initialized
    - cudaerrorsystemnotready
    - "fabric manager*driver*version*match"
    - "failed to start*fabric manager"

gpu-fault:
  kind: driver-kernel
  cause: The driver reports a fault of a GPU.
  fix: Read the kernel's log on that node, and reset the GPU or reboot. If it returns, call the vendor.
  lines:
    - has fallen off the bus
    - uncorrectable ecc error
    - uncorrectable nvlink error
    - "amdgpu*gpu reset begin"
    - "amdgpu*ring*timeout"
    - "amdgpu*fatal error during gpu init"
    - "amdgpu*uncorrectable hardware error"
    - rminitadapter failed
    - "hw exception by gpu node"
    - unable to determine the device handle for gpu

xid:
  kind: driver-kernel
  cause: NVIDIA's driver has logged an Xid, or cannot start CUDA.
  fix: "`rackrail check` says which Xids are faults of the hardware."
  strength: hint
  lines: ["nvrm: xid", cuda unknown error, cuda driver initialization failed]

gpu-memory:
  kind: memory
  cause: A GPU has run out of memory.
  fix: Lower max-num-seqs, max-num-batched-tokens or gpu-memory-utilization, or use more GPUs. `rackrail fit` says what fits.
  lines:
    - cuda out of memory
    - hip out of memory
    - "cuda error: out of memory"
    - "hip error: out of memory"
    - "failure*out of memory"
    - torch.outofmemoryerror
    - hiperroroutofmemory
    - hsa_status_error_out_of_resources
    - cublas_status_alloc_failed
    - failed to cuda calloc
    - hip failed with out of memory
    - "not enough gpu memory"

gpu-in-use:
  kind: memory
  cause: Another process holds part of the GPU's memory, often a worker of an earlier start.
  fix: Find it with amd-smi or nvidia-smi and end it, or lower gpu-memory-utilization.
  lines:
    - "free memory on device*is less than desired"
    - error in memory profiling
    - "free memory on device*is less than the engine's budget"

kv-cache:
  kind: memory
  cause: The memory that the weights leave cannot hold one sequence of full length.
  fix: Lower max-model-len, raise gpu-memory-utilization, or use more GPUs. `rackrail fit` says what fits.
  lines:
    - larger than the maximum number of tokens that can be stored in kv cache
    - no available memory for the cache blocks
    - "kv cache is needed, which is larger than the available kv cache memory"

cpu-engine-memory:
  kind: memory
  cause: On a CPU, vLLM reserves gpu-memory-utilization of the node's own memory, and less than that is free.
  fix: Set kv-cache-memory-bytes, or lower gpu-memory-utilization.
  lines:
    - "available memory on node*is less than desired"

host-memory:
  kind: memory
  cause: The node's own memory ran out, and a process was killed or refused.
  fix: Raise the container's limit, or lower swap-space, cpu-offload-gb and Ray's object-store-memory.
  lines:
    - exceeds the memory usage threshold
    - killed due to the node running low on memory
    - killed due to memory pressure
    - "out of memory: killed process"
    - invoked oom-killer
    - oomkilled
    - killed by the oom killer
    - "defaultcpuallocator*memory"
    - "[errno 12] cannot allocate memory"
    - "unable to mmap*cannot allocate memory"
    - std::bad_alloc
    - "kv cache*exceeds*available*memory"
    - object store memory size is greater than the total available memory

killed:
  kind: memory
  cause: A process was killed from outside, most often by the kernel for lack of memory.
  fix: Look for "Killed process" in `journalctl -k` on that node.
  strength: hint
  or: [peer-lost]
  lines: [was killed by signal 9, ended with status 137, "exit code: -9", "exitcode*: -9", exited with code 137]
