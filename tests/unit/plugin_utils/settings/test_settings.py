import dataclasses

import pytest
from clusters import cluster_of, nodes_of, offline, option, refused, service
from tools import settings_reference as reference


def test_strings_give_the_same_plan_as_typed_values():
    typed = offline(
        rail_interfaces=["eth2", "eth3"], rail_mtu=9000, services={"llm": service(layout={"data": 16, "expert": True})}
    )
    spelt = offline(
        rail_interfaces="eth2, eth3",
        rail_mtu="9000",
        gpu_count="8",
        services=str({"llm": service(layout={"data": "16", "expert": "yes"})}),
    )
    assert spelt == typed


@pytest.mark.parametrize(
    ("given", "meant"),
    [(0.90, "0.9.0"), (0.10, "0.10.0"), (0.11, "0.11.0"), (0.30, "0.30.0"), ("0.20", "0.20.0"), ("v0.9.2", "0.9.2")],
)
def test_a_version_of_vllm_as_people_write_it(given, meant):
    llm = service(engine={"venv": "/v", "version": given})
    assert cluster_of(services={"llm": llm}).services["llm"].engine.version == meant


def test_too_many_rails_are_refused():
    assert "65 rails, and the limit is 64" in refused(offline, rail_interfaces=[f"eth{number}" for number in range(65)])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rail_interface": ["eth2"]}, "Did you mean rackrail_rail_interfaces?"),
        ({"gatway": True}, "Did you mean rackrail_gateway?"),
        ({"service": {}}, "Did you mean rackrail_services?"),
        ({"rail_mtu": "jumbo"}, "rackrail_rail_mtu: 'jumbo' is not allowed"),
        ({"rail_subnet": "192.168.50.2/24"}, "Its subnet is 192.168.50.0/24"),
        ({"rail_subnet": "192.168.50.0"}, "no prefix length"),
        ({"rail_interfaces": ["eth2; reboot"]}, "is not a NIC's name"),
        ({"firewall": "maybe"}, "neither true nor false"),
        ({"storage_path": "models"}, "not a plain absolute path"),
        ({"storage_path": "/mnt/a\nb"}, "not a plain absolute path"),
        ({"services": ["llm"]}, "must be a mapping"),
        ({"services": {"../etc": service()}}, "cannot be a service's name"),
        ({"services": {"llm": {"engine": {"image": "x"}}}}, "services.llm.model: this is required"),
        ({"services": {"llm": service(layuot={})}}, "Did you mean layout?"),
        ({"services": {"llm": service(layout={"tensor": 0})}}, "services.llm.layout.tensor: 0 is not allowed"),
        ({"services": {"llm": service(model="../../etc")}}, "is not a Hub id or an absolute path"),
        ({"services": {"llm": service(recipe="deepseek-mori")}}, "Did you mean deepseek-r1-mori?"),
        ({"services": {"llm": service(engine={"image": "x", "venv": "/v"})}}, "an image or a venv"),
        ({"services": {"llm": service(engine={"venv": "/v", "version": "latest"})}}, "not a full version"),
        ({"services": {"llm": service(revision=0o1234567)}}, "revision: this was read as a number"),
        ({"services": {"llm": service(api_key=1.10)}}, "api_key: this was read as a number"),
        ({"nvidia_version": 550.120}, "Put it in quotes"),
        ({"services": {"llm": service(max_model_len=8192)}}, "Put it under `args`"),
        ({"services": {"llm": service(**{"--tensor-parallel-size": 8})}}, "Use the service's `layout`"),
        ({"services": {"llm": service(args={"chat-template": "x" * 2**17})}}, "more than 128 KiB"),
        ({"engine_env": {"A": "é" * 2**16}}, "more than 128 KiB"),
        ({"hosts": [f"gpu{number}" for number in range(4097)]}, "the limit is 4096"),
        ({"services": {"llm": service(engine={"venv": "/v", "privileged": True})}}, "no effect on a venv"),
        ({"services": {"llm": service(args={"tp": 8})}}, "Use the service's `layout`"),
        ({"services": {"llm": service(args={"max_num_seqs": 1, "--max-num-seqs": 2})}}, "given twice"),
        ({"services": {"llm": service(env={"A B": 1})}}, "not a variable's name"),
        ({"services": {"llm": service(hosts="cpu*")}}, "matches no host"),
        ({"services": {"llm": service(verify=[{"prompt": "Hi"}])}}, "what to `expect`"),
        ({"services": {"llm": service(hosts="gpu01,gpu2")}}, "'gpu2' matches no host"),
        ({"engine_env": {"VLLM_API_KEY": "x"}}, "Use the service's `api_key`"),
        ({"services": {"llm": service(verify=[])}}, "this is a list of questions"),
        ({"services": {"llm": service(verify=False)}}, "this is a list of questions"),
        ({"services": {"llm": service(api_key={"ci": "k"})}}, "Give one, or a list"),
        ({"services": {"llm.r2": service()}}, "reserved for a service's replicas"),
        ({"services": {"llm": service(layout={"tensor": "auto", "data": "auto"})}}, "only one size can be auto"),
        ({"services": {"llm": service(verify_log="(")}}, "not a regular expression"),
        ({"services": {"llm": service(model_config="no/such.json")}}, "services.llm.model_config: cannot read"),
        ({"services": {"llm": service(model_config="~no-such-user/config.json")}}, "model_config: cannot read"),
        ({"host_vars": {"gpu02": {"services": {}}}}, "gpu02: rackrail_services: this differs"),
        ({"host_vars": {"gpu02": {"storage_path": "/data"}}}, "under different paths"),
        ({"services": {"llm": service(hosts=[])}}, "services.llm.hosts: this names no host"),
        ({"services": {"llm": service(hosts="")}}, "services.llm.hosts: this names no host"),
        ({"services": {"llm": service(door_hosts=" ")}}, "services.llm.door_hosts: this names no host"),
        (
            {"services": {"llm": service(hosts="gpu*,!gpu2")}},
            "'!gpu2' matches no host in gpu_nodes.\n  Did you mean gpu02?",
        ),
        ({"hosts": ()}, "no host in the group gpu_nodes"),
    ],
)
def test_bad_input_is_named(settings, message):
    assert message in refused(cluster_of, **settings)


def test_all_mistakes_come_together_and_a_shared_one_is_told_once():
    message = refused(
        cluster_of, rail_mtu=1, host_vars={"gpu02": {"node_index": "x"}}, services={"llm": service(port=0)}
    )
    assert [line.partition(" is not")[0] for line in message.splitlines()[::2]] == [
        "gpu01, gpu02: rackrail_rail_mtu: 1",
        "gpu02: rackrail_node_index: 'x'",
        "services.llm.port: 0",
    ]


@pytest.mark.parametrize(
    "keys", [{"api_key": "hunter2 x"}, {"args": {"api-key": "hunter2"}}, {"env": {"A": ["hunter2"]}}]
)
def test_a_refusal_never_shows_a_secret(keys):
    assert "hunter2" not in refused(cluster_of, services={"llm": service(**keys)})


def test_a_service_overrides_its_recipe_key_by_key():
    args = {"max_model_len": 4096, "kv-cache-dtype": None, "no-enable-prefix-caching": False}
    llm = {"recipe": "deepseek-r1-mori", "args": args, "env": {"VLLM_USE_V1": None}}
    head = nodes_of(offline(services={"llm": llm}))[0]
    assert (option(head, "--max-model-len"), option(head, "--block-size")) == ("4096", "1")
    assert "--enable-prefix-caching" in head["argv"]
    assert not {"--kv-cache-dtype", "--no-enable-prefix-caching"} & set(head["argv"])
    assert ("VLLM_USE_V1" in head["env"], head["env"]["VLLM_ROCM_USE_AITER"]) == (False, "1")


def test_the_docs_have_every_setting_as_its_record_describes_it():
    pages = [path.read_text() for path in reference.DOCS.rglob("*.md")]
    assert [page for page in pages if reference.rewritten(page) != page] == [], "Run `make docs`."
    for name, record in reference.RECORDS.items():
        tables = "".join(found[3] for page in pages for found in reference.TABLE.finditer(page) if found[2] == name)
        rows = reference.rows_of(record)
        assert [key for key, row in rows.items() if row not in tables] == []
        assert name == "RayCluster" or len(rows) == len(dataclasses.fields(record)), name
