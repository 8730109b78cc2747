"""Warnings about a service that gives an image or a model's code power over the nodes."""


def cautions(*, privileged: bool, trust_remote_code: bool = False, unpinned: bool = False) -> list[str]:
    lines = []
    if privileged:
        lines.append("Its container is privileged, so the image has root on the nodes.")
    if trust_remote_code:
        lines.append("It runs with trust-remote-code, so it runs the code that comes with the model.")
    if trust_remote_code and unpinned:
        lines.append(
            "The model is unpinned, so a download takes whatever code is there. `revision` pins it to a commit."
        )
    return lines
