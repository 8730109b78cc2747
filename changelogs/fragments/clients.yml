---
minor_changes:
  - bench, tune - They measure services that embed, rerank or transcribe, with the options ``--batch`` and ``--latency-ms``.
  - evaluate - It proves a service that embeds, reranks or transcribes.
  - chat - With no name, it takes the one service that generates text. The chat UI is connected only to such services.
  - status - It shows the engine's own memory figures beside the estimate, and under ``memory`` in each replica's JSON.
  - plan, status - They show a service's task and adapters, and whether it is parked. The curl line suits the task.
  - monitoring - Under hybrid balancing, every node's API server is scraped.
bugfixes:
  - tune - A gain under 25 % must hold over a second start of both settings. One lucky start could get a setting
    recommended that was no faster. ``confirmation`` then lists four trials.
  - supervision - The request that tests a still engine has temperature 0. With a draft model on the CPU, it could garble
    another client's answer.
