---
# docs/guides/troubleshooting.md has the format.
loopback-peer:
  kind: addressing
  cause: A rank gave its peers a loopback address, because its host name resolves to one or to no NIC.
  fix: Set GLOO_SOCKET_IFNAME and VLLM_HOST_IP on every node, and take the name off 127.0.1.1 in /etc/hosts.
  lines:
    - "connect*remote=[127."
    - "connect [127.*connection refused"
    - "connect [127.*timed out"
    - "connectfullmesh*[127."
    - "socketstartconnect*127.0.*failed"
    - "client socket has timed out*(127.0.1.1"
    - "client socket has failed to connect*127.0.1.1"

name-without-address:
  kind: addressing
  cause: The node's host name resolves to no address of its own, so Gloo falls back to loopback.
  fix: Set GLOO_SOCKET_IFNAME, or put the name on the node's cluster address in /etc/hosts.
  passing: true
  lines: [unable to resolve hostname to a (local) address]

name-on-no-nic:
  kind: addressing
  cause: The host name resolves to an address that no NIC has. A name of digits alone is read as an address.
  fix: Set GLOO_SOCKET_IFNAME, or correct the name and /etc/hosts.
  lines: ["unable to find interface for:"]

host-ip-unknown-to-ray:
  kind: addressing
  cause: vLLM and Ray know this node by different addresses.
  fix: Give VLLM_HOST_IP and `ray start --node-ip-address` the same address, each node its own.
  lines:
    - "no available node types can fulfill resource request*node:"
    - every node should have a unique ip address
    - "this node has an ip address of*but we cannot find a local raylet"
    - "could not find*raylet*with the same address"
    - "is not in a placement group*driver node"
    - "driver node id*is not included in a placement group"

not-this-nodes-address:
  kind: addressing
  cause: A process was told to listen on an address that its node does not have.
  fix: >-
    Give each node its own address in VLLM_HOST_IP, VLLM_NIXL_SIDE_CHANNEL_HOST and --host.
    On the head, check --master-addr and --data-parallel-address too.
  lines:
    - cannot assign requested address
    - "zmqerror: no such device"
  unless: [c10d, socket.cpp]

name-unknown:
  kind: addressing
  cause: A node's name does not resolve.
  fix: Put every node in /etc/hosts on every node, or use addresses.
  strength: hint
  passing: true
  lines:
    - "socket.gaierror"
    - "network addresses of*cannot be retrieved*gai error"
    - "dns resolution failed for"
    - error encountered when getting address info
  unless: [ipv6 network addresses]

ray-head-unreachable:
  kind: addressing
  cause: Ray cannot reach its head at the address that it was given.
  fix: Give --address or RAY_ADDRESS the head's cluster address and port, and start the head first.
  passing: true
  or: [blocked-port]
  lines:
    - failed to connect to gcs at address
    - "failed to connect to gcs within"
    - "unable to connect to gcs"
    - "failed to connect to the default ray cluster address"
    - could not find any running ray instance
    - "timed out while waiting for gcs to become available"
    - "can't find a `node_ip_address.json` file"
    - failed to connect to gcs. last
    - no node info found matching attributes
    - found multiple active ray instances

master-unreachable:
  kind: addressing
  cause: A rank cannot reach the head's rendezvous address.
  fix: Give every node the head's cluster address as --master-addr or --data-parallel-address.
  strength: hint
  or: [blocked-port]
  passing: true
  lines:
    - the client socket has timed out after
    - the client socket has failed to connect to any network address
    - "the client socket has failed to connect to*connection timed out"

gloo-mesh:
  kind: interface-selection
  cause: Gloo's ranks cannot connect to each other on the NICs that they chose.
  fix: Set GLOO_SOCKET_IFNAME on every node to its own NIC on the cluster network.
  strength: hint
  or: [loopback-peer, blocked-port]
  lines: [gloo connectfullmesh failed, "gloo/transport/tcp/pair.cc*connect"]
  unless: [closed by peer, reset by peer]

no-such-nic:
  kind: interface-selection
  cause: GLOO_SOCKET_IFNAME or NCCL_SOCKET_IFNAME names a NIC that this node lacks, or one with no address.
  fix: Name each node's own NIC. They may differ from node to node.
  lines:
    - "unable to find address for:"
    - no socket interface found
    - "net/socket : no interface found"
    - no usable listening interface found
    - "no interface found in the same subnet as remote address"
    - "no device found*verify nccl_oob_net_ifname"
    - "net/ib : no ip interface found"

mixed-address-families:
  kind: interface-selection
  cause: One rank chose an IPv4 address, and another IPv6.
  fix: Name a NIC with an IPv4 address in GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME on every node.
  lines: [ss1.ss_family == ss2.ss_family, address family mismatch]

nccl-wrong-nic:
  kind: interface-selection
  cause: NCCL or RCCL chose a NIC by which the peer cannot be reached, such as docker0.
  fix: Set NCCL_SOCKET_IFNAME on every node to its NIC on the cluster network.
  or: [blocked-port]
  strength: hint
  lines:
    - "socketstartconnect: connect to*failed"
    - "socketpollconnect: connect"
    - "nccl warn*connect to*failed"
    - "nccl warn*connect returned*exceeded"

nccl-link-local:
  kind: interface-selection
  cause: NCCL or RCCL chose a bridge's or a link-local address, which no other node can reach.
  fix: Set NCCL_SOCKET_IFNAME on every node to its NIC on the cluster network.
  lines: ["connect to 172.17.0.*failed", "connect to fe80:*failed", "connect to 169.254.*failed"]

heads-nics-on-a-worker:
  kind: interface-selection
  cause: vLLM laid the head's NICs or HCAs over a Ray worker's own.
  fix: List those variables in ~/.config/vllm/ray_non_carry_over_env_vars.json on the head.
  passing: true
  lines:
    - overwriting environment variable nccl_ib_hca
    - overwriting environment variable nccl_socket_ifname
    - overwriting environment variable gloo_socket_ifname
    - overwriting environment variable nccl_ib_gid_index

wrong-hca:
  kind: interface-selection
  cause: The list of HCAs has a port that is on another network, or is of another kind than its peer.
  fix: Put only the active ports of the backend fabric in NCCL_IB_HCA.
  lines:
    - "incompatible devices*link type"
    - "attempted to merge incompatible devices"
    - "attempted to connect incompatible devices"
    - "is incompatible with the local"
    - "nccl warn*no ib devices found"
    - "ib device*not found"
    - "network device*is not available, please use one or more of"
    - detected mixed local net device counts
    - no /sys/class/infiniband device for nic pci

peer-gid-unreachable:
  kind: roce-fabric
  cause: An RDMA port cannot reach its peer's GID. The two are on different rails, or the GID is not the IPv4 RoCE v2 one.
  fix: "`rackrail check --fabric` names the port. Without routes between rails set NCCL_CROSS_NIC=0, and leave NCCL_IB_GID_INDEX unset."
  or: [wrong-hca]
  lines:
    - "ibv_modify_qp failed*timed out"
    - "ibv_modify_qp failed*unreachable"
    - "ibv_modify_qp failed*no route"
    - failed to modify qp
    - "ibv_create_ah*failed"
    - "qp*to rtr*fail"
    - "failed to*qp to rtr*timed out"
    - "status: 110 ibv_modify_qp failed"

bad-gid:
  kind: roce-fabric
  cause: The GID index is empty or has moved, as it does when a port's address comes and goes.
  fix: See that the port has its address. Leave NCCL_IB_GID_INDEX and its like unset, or take it from `show_gids` on each node.
  lines:
    - "ibv_modify_qp failed*invalid argument"
    - "ibv_modify_qp failed*no data available"
    - "ibv_modify_qp failed*no such device"
    - "ibv_modify_qp failed*cannot assign requested address"
    - "async*event*gid table change"
    - "ibv_query_gid*failed"
    - failed to auto-detect a valid gid
    - "net/ib*gid table changed"

retries-exceeded:
  kind: roce-fabric
  cause: RDMA packets are not acknowledged. A link is down or lossy, the rails are not joined, or the GID is wrong.
  fix: "`rackrail check --fabric` names the port. Under load, check PFC and the traffic class on NICs and switches."
  lines:
    - "got completion*error 12"
    - "got completion*status=12"
    - "vendor err 129"
    - ibv_wc_retry_exc_err
    - transport retry counter exceeded
    - transport retry count exceeded
    - "failed status 12"

mtu-differs:
  kind: roce-fabric
  cause: The two ends of an RDMA connection have different MTUs.
  fix: Give every rail one MTU, at least 4200 for RoCE's 4096.
  lines:
    - "vendor err 249"
    - "got completion*status=9 "
    - "got completion*error 9,"
    - ibv_wc_rem_inv_req_err
    - invalid request local work queue error
    - requested mtu is higher than active mtu
    - "message too long, mtu="

rdma-port-down:
  kind: roce-fabric
  cause: An RDMA port is down, or went down.
  fix: Check its cable and switch port. `rackrail check --fabric` names it.
  lines: ["got*async*event*port error", "port number*state is down", "couldn't set the link layer"]

rdma-device-failed:
  kind: roce-fabric
  cause: An RDMA device or one of its connections has failed.
  fix: Read the kernel's log for that device. `rackrail check --fabric` tests its port.
  strength: hint
  lines: ["net/ib*async fatal event", "net/ib: fatal error. detected*failed devices"]

acs:
  kind: gpudirect
  cause: The NIC cannot reach the GPU's memory. PCIe ACS or the IOMMU is in the way.
  fix: Turn ACS off and boot with iommu=pt. NCCL_NET_GDR_LEVEL=0 confirms it, and is slow.
  lines:
    - "got completion*error 4,"
    - "got completion*status=4 "
    - "vendor err 81"
    - ibv_wc_loc_prot_err
    - local protection error
    - "amd-vi: event logged*io_page_fault"
    - "dmar:*fault reason"

no-peer-memory:
  kind: gpudirect
  cause: GPU memory cannot be registered with the NIC. Neither a peer-memory module nor dma-buf is in use.
  fix: Load nvidia-peermem or use AMD's DKMS driver, or ask for dma-buf (for perftest, --use_cuda_dmabuf or --use_rocm_dmabuf).
  lines:
    - "couldn't allocate mr with error=14"
    - "couldn't allocate mr with error=22"
    - "ibv_reg_mr*bad address"
    - "ibv_reg_mr*invalid argument"
    - "ibv_reg_dmabuf_mr*fail"
    - "could not insert*peermem"
    - "dma-buf is not supported"
    - "dmabuf*not supported by"
    - "failed to register*gpu memory"
    - "registerrdmamemoryregion*assert"
    - "registerrdmamemoryregion failed*errno:14"
    - "failed to export dmabuf"
    - peermem is not supported

registration-failed:
  kind: gpudirect
  cause: Memory cannot be registered with the NIC.
  fix: If it is the GPU's, load a peer-memory module or use dma-buf.
  strength: hint
  or: [memlock]
  lines:
    - couldn't allocate mr
    - failed to create mr
    - "ibv_reg_mr*failed"
    - registerrdmamemoryregion failed
    - "rdma*failed to register memory"

no-verbs-library:
  kind: rdma-userspace
  cause: The image or node has no libibverbs, so there is no RDMA, and NCCL or RCCL goes over TCP.
  fix: Install rdma-core with ibverbs-providers where the engine runs.
  passing: true
  lines:
    - failed to open libibverbs.so
    - "libibverbs.so*cannot open shared object"
    - "librdmacm.so*cannot open shared object"
    - "libmlx5.so*cannot open shared object"

verbs-provider:
  kind: rdma-userspace
  cause: The NIC's verbs provider is missing, or does not fit libibverbs or the kernel's driver.
  fix: Use the provider of the node's own driver release inside the image, such as libbnxt_re or libionic.
  passing: true
  lines:
    - no userspace device-specific driver found
    - "libibverbs: warning: couldn't load driver"
    - "libibverbs: warning: couldn't open config directory"
    - does not support the kernel abi
    - "version `ibverbs_*not found"
    - "version `mlx5_*not found"
    - "dlvsym failed on ibv_"
    - "undefined symbol: ibv_"
    - "undefined symbol: mlx5dv_"
    - "device detected but lib*.so not available"

no-rdma-device:
  kind: rdma-userspace
  cause: Verbs finds no RDMA device that it can open.
  fix: Give the container /dev/infiniband and the NIC's provider, and load ib_uverbs on the node.
  strength: hint
  passing: true
  or: [wrong-hca]
  lines:
    - "net/ib : no device found"
    - "net/ib : unable to open device"
    - "ibv_open_device*failed"
    - failed to get ib devices list
    - no ib devices found
    - did not detect devices
    - no rdma devices found
    - "nccl warn*network ib not found"
    - "net/ib : unable to query device"
    - "/sys/class/infiniband not found"

port-in-use:
  kind: ports-firewall
  cause: A port is taken, often by what is left of an earlier start.
  fix: Find its owner with `ss -ltnp`, and end that or choose another port.
  lines:
    - address already in use
    - eaddrinuse
    - "ray component*is trying to use a port number"
    - "ray is trying to start at*but is already running"
    - port is already allocated
    - "no available ports. please specify a wider port range"
    - could not find open port after
    - "failed to bind to*because it's already occupied"
  unless: [trying port]

blocked-port:
  kind: ports-firewall
  cause: A firewall drops or rejects connections between the nodes.
  fix: Allow all traffic between the nodes, in both directions. vLLM and Ray listen on ports of their own choosing too.
  strength: hint
  lines: [no route to host, "[ufw block]"]
  unless: ["ssh: connect to host"]

no-handshake:
  kind: ports-firewall
  cause: A headless engine gets no answer from the head's data-parallel port.
  fix: Open --data-parallel-rpc-port between the nodes, and check that --data-parallel-address is the head's.
  or: [master-unreachable]
  passing: true
  until: [initializing a v1 llm engine, starting to load model]
  lines: [did not receive response from front-end process, waiting for init message from front-end]

proxy-in-the-way:
  kind: proxy-offline
  cause: A proxy refuses a connection, or catches traffic that belongs inside the cluster.
  fix: Keep http_proxy and https_proxy out of Ray's and vLLM's environment, or put every node in no_proxy.
  lines:
    - proxyerror
    - cannot connect to proxy
    - unable to connect to proxy
    - tunnel connection failed
    - http proxy returned response code
    - proxyconnect tcp
    - proxy authentication required
    - unknown scheme for proxy url
    - using socks proxy, but

grpc-closed:
  kind: proxy-offline
  cause: Ray's internal calls are closed at once, as they are when a proxy catches them.
  fix: Unset http_proxy and https_proxy before `ray start`.
  strength: hint
  or: [peer-lost]
  lines: ['details = "socket closed"', trying to connect an http1.x server]

no-way-out:
  kind: proxy-offline
  cause: Something is fetched from outside, and the node has no way there.
  fix: Set rackrail_proxy or a mirror, or put the files on the node and set HF_HUB_OFFLINE=1.
  lines:
    - "couldn't connect to*huggingface.co"
    - "huggingface.co*max retries exceeded"
    - "failed to resolve*huggingface.co"
    - localentrynotfounderror
    - offlinemodeisenabled
    - outgoing traffic has been disabled
    - temporary failure in name resolution
    - "temporary failure resolving"
    - could not resolve host
    - "error response from daemon: get*timeout"
    - "error response from daemon: get*dial tcp"
    - "httpsconnectionpool*max retries exceeded"
  unless: [c10d, stats.vllm.ai]

vocabulary-download:
  kind: proxy-offline
  cause: The tokenizer fetches a vocabulary that is not among the model's files.
  fix: Put the .tiktoken files on the nodes, and set TIKTOKEN_ENCODINGS_BASE to their folder.
  lines: [error downloading or loading vocab file, "openaipublic.blob.core.windows.net*error"]

untrusted-certificate:
  kind: proxy-offline
  cause: A certificate is not trusted, as happens behind a proxy that opens TLS.
  fix: Add the site's CA to the node and the image, and point SSL_CERT_FILE at it.
  lines: [certificate_verify_failed, "x509: certificate signed by unknown authority"]

no-default-route:
  kind: proxy-offline
  cause: The node has no route out. vLLM needs one to find its own address, unless it is told.
  fix: Set VLLM_HOST_IP on every node.
  lines: ["[errno 101] network is unreachable"]

address-guessed:
  kind: addressing
  cause: vLLM could not find its own address, and uses 0.0.0.0.
  fix: Set VLLM_HOST_IP on every node.
  passing: true
  lines: ["failed to get the ip address, using 0.0.0.0"]
