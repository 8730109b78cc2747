---
breaking_changes:
  - front door - a request may ask for at most 256 answers (``n`` times its prompts), or four times ``max-num-seqs`` if
    that is less. It may have eight times as many inputs to embed or score, stop strings or bad words. More gets 400.
    If your clients need more, raise ``sequence_limit``.
  - front door - a request for the log-probabilities of a prompt over 2,048 tokens, or bytes of text, gets 400, since it can
    end the engine for lack of GPU memory. If you score longer prompts, raise ``prompt_logprobs_limit``.
  - front door - a request whose schemas, or required or strict tools, have over 1,000 properties in one object, or over
    200,000 characters without their descriptions, gets 400, since compiling it holds up other clients. If yours are
    larger, raise ``schema_limit``.
  - front door - an engine fetches no media URL that a client names. If your clients send URLs, list their hosts in
    ``media_domains`` (``front_door_media_domains`` for the role alone). ``allowed-media-domains`` in ``args`` counts too.
  - front door - a request's own chat template, ``prompt_embeds`` and media embeddings get 400 on every vLLM version.
    To take them, put ``trust-request-chat-template``, ``enable-prompt-embeds`` or ``enable-mm-embeds`` in ``args``.
  - front door - a request's ``mm_processor_kwargs`` and ``media_io_kwargs`` get 400 on every vLLM version, as they do from
    vLLM 0.31 on. If you trust your clients with them, put ``trust-request-mm-kwargs`` in ``args``.
  - front door - HAProxy now balances the replicas, and vllm-router runs only for prefill and decode. The next deployment
    removes other routers once their streams have ended, and restarts no engine. Drop your own alerts and panels on
    those routers' metrics, and export the monitoring targets again.
  - front door - ports 32005 and 32006 are now the door's own. Give a service that has one of them another ``port``.
  - front door - at a Ray cluster's door, a chunked body of 8 KiB or more gets 411, since it escaped ``body_limit``.
    Have such clients send ``Content-Length``.
security_fixes:
  - front door - no client can set ``kv_transfer_params``, or name a KV transfer's peer in a request's id.
  - front door - ``body_limit`` now holds for chunked bodies, and token ids that would end an older engine are refused.
  - export - the scripts' door and the manifests' middleware have the same rules. Export again to get them.
bugfixes:
  - front door - one client's failed requests no longer shut the others out, and a request that ends an engine is not
    tried on the next.
  - front door - with several replicas and no pools, the engine now gets the client's own bytes. Valid tools were
    refused, and ``strict`` and ``reasoning_content`` were dropped.
  - front door - after a start or a reload, no request reaches a replica that is not ready.
  - front door - a client that sends a body over ``body_limit`` now sees the 413, and not a broken pipe.
minor_changes:
  - front door - a request waits 1.5 s for a replica before it gets 503.
  - front door - ``balance`` now applies under Ray Serve too, and ``cache_aware`` also to the Responses and Messages APIs.
  - logs - the relay's lines have the ``part`` ``relay``.
