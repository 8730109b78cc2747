from ray import serve


@serve.deployment(ray_actor_options={"num_cpus": 0})
class Greeter:
    def __init__(self, greeting):
        self._greeting = greeting

    def __call__(self, request):
        return f"{self._greeting}, {request.query_params['name']}"


def build(args):
    return Greeter.bind(args["greeting"])
