---
major_changes:
  - gateway - ``rackrail_gateway`` puts one port in front of all services, with named keys, limits, aliases and usage.
    ``rackrail usage`` prints the usage, and ``chat``, ``bench``, ``tunnel``, the chat UI and monitoring can use the gateway.
minor_changes:
  - front_door - ``/health`` needs no key, and tells a load balancer whether requests can be served.
  - front_door - ``cors_origins`` names the web pages that may call a service. vLLM's own header, which allows all, no longer passes.
  - front_door - It passes ``/tokenize``, ``/detokenize``, ``/v1/chat/completions/batch``, ``/v1/decisions``, a model by its id,
    and a stored response by its id. A request with ``previous_response_id`` goes to the replica that has that response.
  - export - ``--format litellm`` writes a configuration of LiteLLM's proxy.
