---
# docs/guides/troubleshooting.md has the format.
nodes-differ:
  kind: version-skew
  cause: The nodes run different versions of Ray, Python or NCCL, or were started with different settings.
  fix: Run all of them from one image, named by its digest, or from one venv.
  lines:
    - "version mismatch: the cluster was started with"
    - python minor versions differ
    - mismatched nccl version
    - "nccl version*mismatch"
    - "message truncated : received"
    - "msgspec.validationerror"
    - "can't get attribute*on <module 'vllm"
    - "can't get attribute*on <module 'ray"
    - is there a distributed collective mismatch
    - "bootstrap root : mismatch in info from procs"
    - "message truncated : receiving"
    - "configuration mismatch detected for engine"

no-ray:
  kind: version-skew
  cause: The image or venv has no Ray, or not the one that vLLM needs. vLLM's own images after 0.17.1 leave it out.
  fix: Use one that has Ray, or span the nodes without it (`executor:` native).
  lines:
    - "ray: command not found"
    - "ray: not found"
    - "no module named 'ray"
    - "failed to import ray"
    - "ray is required for multi-node inference"
    - '"ray": executable file not found'
    - using ray backend requires installation of ray
    - ray compiled graph is not installed
    - "ray version*is required, but found"

missing-program:
  kind: version-skew
  cause: A program or a Python package that the engine needs is not there.
  fix: Use an image that has it, on every node.
  lines:
    - "modulenotfounderror: no module named"
    - "vllm: command not found"
    - executable file not found in $path
    - failed to find c compiler
    - "python.h: no such file"
    - "no such file or directory: 'ninja'"
    - could not find nvcc
    - "kernels not found. please"
    - "nixl is not available"
    - cupy is not installed
    - failed to load the nccl library
  unless: [warning, "info "]

built-for-another:
  kind: version-skew
  cause: Parts of the engine were built for other versions of each other, or for another GPU.
  fix: Use an image for this GPU as it was published, or install vLLM and its torch together in a new venv.
  lines:
    - "importerror*undefined symbol"
    - "importerror: cannot import name"
    - "importerror: lib*cannot open shared object"
    - "version `glibc*not found"
    - no kernel image is available
    - invalid device function
    - hiperrornobinaryforgpu
    - "operator torchvision::nms does not exist"
    - "'_opnamespace'*object has no attribute"
    - is already used by a transformers config
    - numpy.dtype size changed
    - "fatal python error: illegal instruction"
  unless: [warning, "info "]

unknown-flag:
  kind: version-skew
  cause: This release of vLLM does not have that flag or value.
  fix: Check its spelling for this release. `rackrail plan` asks the engine itself.
  lines: ["error: unrecognized arguments", "error: argument*invalid choice"]

model-too-new:
  kind: version-skew
  cause: This release of vLLM or transformers does not know the model's architecture or quantisation.
  fix: Use a newer image.
  lines:
    - transformers does not recognize this architecture
    - "model architectures*are not supported for now"
    - unknown quantization method
    - "model architecture*is not supported by rocm"

heads-not-divisible:
  kind: launch-layout
  cause: The layout does not divide the model's heads, experts or weights evenly.
  fix: Lower the tensor size, and take the other GPUs as pipeline or expert parallelism. `rackrail fit` lists what works.
  lines:
    - must be divisible by tensor parallel size
    - is not divisible by weight quantization block
    - "assertionerror*is not divisible by"
    - "valueerror*is not divisible by"
    - "total_num_heads % tp_size"
    - "total_num_kv_heads % tp_size"
    - "tp_size % self.total_num_kv_heads"
    - input size is not aligned with the quantized weight shape
    - "tensor parallel size*is greater than the number of experts"
    - "even distribution of experts"
    - must be divisible by dcp_size

layout-unsupported:
  kind: launch-layout
  cause: The model or the engine does not take this combination of parallel settings.
  fix: Choose another layout. `rackrail fit` lists what works.
  lines:
    - pipeline parallelism is not supported for this model
    - pipeline parallelism is only supported
    - "number of experts in the model must be greater than 0"
    - "data_parallel_size_local*must be"
    - "nnodes > 1 can only be set"
    - "must evenly divide*world size"
    - "world_size*must be divisible by"
    - must be divisible by the number of data parallel node groups
    - "len(partitions)=*does not match"
    - "sum(partitions)=*does not match"
    - deepep kernels require ep ranks

balancing-differs:
  kind: launch-layout
  cause: The nodes disagree on who balances the data-parallel ranks. A start rank on the head turns on hybrid balancing.
  fix: Give --data-parallel-start-rank and --headless to the other nodes only. With hybrid or external balancing, no node is headless.
  lines: ["remote engine*must use --headless", "remote engine*must not use --headless"]

ranks-overlap:
  kind: launch-layout
  cause: Two processes claim one rank, or one claims a rank that the layout does not have.
  fix: Give each node its own --node-rank or --data-parallel-start-rank, and end what is left of an earlier start.
  lines: ["message from engine with unexpected data parallel rank", "bootstrap root*has already checked in"]

too-few-gpus:
  kind: launch-layout
  cause: The layout takes more GPUs than there are, or than have joined.
  fix: Make tensor x pipeline x data the number of GPUs, and see with `ray status` that every node is there.
  passing: true
  lines:
    - "the number of required*exceeds the total number of available"
    - "is larger than the number of available gpus"
    - "greater than total number of available"
    - "cannot provide a placement group"
    - "not enough resources to allocate"
    - "local rank*is out of bounds"
    - "local_world_size*must be less than or equal to the number of visible devices"
    - "please set cuda_visible_devices*max local gpu count"
    - "world size*exceeds*gpu"
    - error computing device indices for
    - error computing assigned_physical_gpu_ids
    - "--device-ids provides*but dp rank"

waiting-for-gpus:
  kind: launch-layout
  cause: Ray has not the free GPUs that the layout asks for.
  fix: See with `ray status` that every node has joined, and that nothing else holds its GPUs.
  strength: hint
  passing: true
  until: [starting to load model]
  or: [host-ip-unknown-to-ray]
  lines: [waiting for creating a placement group, no available node types can fulfill resource request]

ranks-missing:
  kind: launch-layout
  cause: Fewer ranks came to the rendezvous than the layout has.
  fix: Start every node with the same sizes and head address. Data parallelism over Ray needs --data-parallel-backend ray.
  or: [blocked-port]
  lines: ["waiting for clients*clients joined", timed out initializing process group in store based barrier]

model-absent:
  kind: model-files
  cause: The model, or a file of it, is not at that path on this node.
  fix: Put it at the same path on every node, and mount that into the container.
  lines:
    - "repo id must be in the form"
    - "repo id must use alphanumeric chars"
    - invalid repository id or local directory specified
    - cannot find any model weights
    - does not appear to have a file named
    - "no such file or directory*.safetensors"
    - "no such file or directory*config.json"
    - "can't load the configuration of"
    - "can't load tokenizer for"
    - "could not detect config format"
    - "no supported config format found"
    - "unrecognized model in"
    - incorrect path_or_model_id

model-incomplete:
  kind: model-files
  cause: Some of the model's weights are missing, as after a download that was cut off.
  fix: Download it again, which keeps the finished files. `rackrail deploy` checks every shard.
  or: [model-too-new]
  lines: [were not initialized from checkpoint, weight files referenced in index but missing]

share-replaced:
  kind: model-files
  cause: A file on an NFS share was replaced or deleted while it was open, or the share was exported anew.
  fix: Mount the share again if `ls` fails too, and restart the engine.
  lines: [stale file handle]

model-damaged:
  kind: model-files
  cause: A file of the model is cut short or damaged, or is only Git LFS's pointer to it.
  fix: Delete it, and download it again with the Hub's client.
  lines:
    - error while deserializing header
    - safetensorerror
    - metadataincompletebuffer
    - pytorchstreamreader failed
    - invalid load key
    - is not a valid json file
    - "consistency check failed: file should be of size"
    - "cloned a repository without having git-lfs"
    - "config.json*is not valid json"

model-refused:
  kind: model-files
  cause: The Hub has no such model, or will not give it without a token.
  fix: Check its id, accept its terms on the Hub, and set rackrail_hub_token.
  lines: [gatedrepoerror, cannot access gated repo, trying to access a gated repo, repositorynotfounderror, revisionnotfounderror]

start-too-slow:
  kind: startup-time-and-cache
  cause: The start took longer than vLLM or Ray waits for it.
  fix: Raise `start_timeout` (VLLM_ENGINE_READY_TIMEOUT_S), or load the model from faster storage.
  strength: hint
  or: [no-handshake]
  lines:
    - timed out waiting for engines to send initial message
    - timed out waiting for engine core processes to start
    - "the current node timed out during startup"
    - "server didn't start in time"
    - "start operation timed out"
    - startup probe failed
    - "timed out after*waiting for node to startup"

stale-lock:
  kind: startup-time-and-cache
  cause: A build waits for a lock that a killed process may have left.
  fix: Stop the engine, and delete the lock files in AITER's jit/build and in ~/.cache/torch_extensions.
  strength: hint
  passing: true
  until: [finish build, model loading took, kv cache size, graph capturing finished]
  lines: [waiting for baton release, "the file lock*could not be acquired", still waiting to acquire lock]

compile-cache:
  kind: startup-time-and-cache
  cause: A compile cache is damaged or cannot be written, as happens when nodes share it.
  fix: Delete it, and keep VLLM_CACHE_ROOT, TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR on each node's own disk.
  lines:
    - "error*no such file or directory*torch_compile_cache"
    - "error*no such file or directory*/.triton/"
    - "error*no such file or directory*triton/cache"
    - "error*no such file or directory*torchinductor"
    - "error*no such file or directory*/flashinfer/"
    - "stale file handle*triton"
    - "stale file handle*compile_cache"
    - "stale file handle*torchinductor"
    - "stale file handle*flashinfer"
    - "permission denied*/.cache/vllm"
    - "permission denied*/.triton"
    - "read-only file system*/.cache"
    - ".so: file too short"
    - "bytes object is corrupted, checksum does not match"
    - "no module named 'aiter.jit."

engine-stalls:
  kind: liveness
  cause: A rank has stopped answering, and the others wait for it.
  fix: Look for an earlier error on each node, and restart all of the replica's nodes together.
  strength: hint
  or: [retries-exceeded]
  lines:
    - watchdog caught collective operation timeout
    - "watchdog got stuck"
    - "rpc call to*timed out"
    - raychanneltimeouterror
    - engine iteration timed out
    - "timed out waiting*ms for recv operation"
    - "timed out waiting*ms for send operation"
    - "no heartbeat received from mqllmengine"

ranks-wait:
  kind: liveness
  cause: The ranks have waited a minute for one of them. It hangs, or still compiles.
  fix: If this goes on after the start, restart all of the replica's nodes together.
  strength: consequence
  passing: true
  until: [kv cache size, graph capturing finished, "init engine ("]
  or: [stale-lock]
  lines: [no available shared memory broadcast block found, no available block found in 60 second]

peer-lost:
  kind: liveness
  cause: Another process or node of the replica has gone.
  fix: Its own log says why. Restart all of the replica's nodes together, since a rank never rejoins alone.
  strength: consequence
  lines:
    - did the remote server shutdown or crash
    - connection closed by peer
    - connection reset by peer
    - connection closed by remote peer
    - remote process exited or there was a network error
    - 'failed to check the "should dump" flag on tcpstore'
    - actordiederror
    - actorunavailableerror
    - rayactorerror
    - nodediederror
    - has been marked dead because
    - died unexpectedly
    - enginedeaderror
    - engine loop has died
    - raylet is terminated
    - "lost connection to gcs"
    - socket unexpectedly closed
    - application timeout caused pair closure

garbage:
  kind: wrong-output
  cause: The model's answers are wrong, or its numbers have become NaN.
  fix: Try it without a quantised KV cache, then with another all-to-all backend and without AITER, and check the weights.
  lines:
    - "wrong answer: expected"
    - "probability tensor contains either"
    - "out of range float values are not json compliant"
    - "nans in logits"
    - "logits contain nan"
    - "!!!!!!!!!!!!!!!!!!!!!!!!*finish_reason"
    - "content*!!!!!!!!!!!!!!!!"
    - "text*!!!!!!!!!!!!!!!!"
