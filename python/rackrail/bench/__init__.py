"""Measuring a service: with the engine's own `vllm bench serve` if it generates, and else with a client of ours."""
