"""Batch inference: a file of prompts in, a file of answers out, by Ray Data LLM."""
