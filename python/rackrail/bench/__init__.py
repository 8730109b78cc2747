"""Measuring a service with the engine's own `vllm bench serve`."""
