"""What a service trusts with its nodes, in plain words."""


def cautions(*, privileged: bool, trust_remote_code: bool = False, unpinned: bool = False) -> list[str]:
    said = []
    if privileged:
        said.append("Its container is privileged, so the image has root on the nodes.")
    if trust_remote_code:
        said.append("It runs with trust-remote-code, so it runs the code that comes with the model.")
    if trust_remote_code and unpinned:
        said.append(
            "The model is unpinned, so a download takes whatever code is there. `revision` pins it to a commit."
        )
    return said
