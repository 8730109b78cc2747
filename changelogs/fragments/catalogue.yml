---
breaking_changes:
  - >-
    The recipes ``deepseek-r1-mori``, ``deepseek-r1-pd``, ``deepseek-r1-ray``, ``r1-distill-qwen-14b-ray``,
    ``gpt-oss-120b`` and ``qwen3-235b-ray`` now set tool and reasoning parsers, so their services restart once at the
    next deployment. DeepSeek-R1's thoughts then come in a field of their own, and not in the answer's content. To keep
    the old flags and not restart, give the service
    ``args: {reasoning-parser: null, tool-call-parser: null, enable-auto-tool-choice: null}``.
minor_changes:
  - >-
    ``recipe: ORG/NAME`` takes a service's model, image, layout and flags from vLLM's catalogue, in the checkout that
    ``rackrail_recipes_path`` names. As a mapping, ``recipe`` also chooses the variant, hardware, strategy, features and
    preset. No command of a recipe is run, and ``trust-remote-code`` is taken only from the inventory.
  - >-
    ``rackrail recipes`` lists and shows recipes, and ``rackrail init --model ID --gpu NAME`` writes an inventory for a
    model, with as many nodes as it needs. In Python they are ``list_recipes``, ``show_recipe`` and ``init_for_model``.
