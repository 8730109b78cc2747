"""The names that the gateway's clients may ask for, where each leads, and which key may use which."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from ....module_utils.contracts.gateway import Gateway, Key, Route
from ...base.problems import Problems, did_you_mean, refusal
from ...settings.gateway import GatewaySettings, NamedKey
from ...settings.service import Service

Models = dict[str, list[list[Route]]]


def routes_of(services: Mapping[str, Service]) -> dict[str, list[Route]]:
    """By each service's own name, its served names and its adapters. A name that services share has several."""
    firsts = Counter(service.served_names(name)[0] for name, service in services.items())
    adapters = Counter(adapter for service in services.values() for adapter in service.adapters)
    taken = {called for name, service in services.items() for called in (name, *service.served_names(name))}
    own: dict[str, list[Route]] = {}
    others: dict[str, list[Route]] = {}
    for name, service in services.items():
        served = service.served_names(name)
        # No two services are billed under one name.
        is_distinct = firsts[served[0]] == 1 and served[0] not in services
        billed = served[0] if is_distinct else name
        own[name] = [Route(service=name, model=name if name in served else served[0], billed=billed, weight=1)]
        for model in served:
            others.setdefault(model, []).append(Route(service=name, model=model, billed=billed, weight=1))
        for model in service.adapters:
            billed = model if adapters[model] == 1 and model not in taken else f"{name}/{model}"
            for called in dict.fromkeys((model, billed)):
                others.setdefault(called, []).append(Route(service=name, model=model, billed=billed, weight=1))
    return others | own


def models_of(settings: GatewaySettings, services: Mapping[str, Service], tasks: Mapping[str, str]) -> Models:
    """`tasks` has those that are known."""
    routes, problems = routes_of(services), Problems()

    def route_to(target: str, weight: int) -> Route:
        if target not in routes:
            what = f"{target} is an alias too" if target in settings.aliases else f"there is no service {target}"
            raise refusal(what, did_you_mean(target, routes, "Name a service, a served name or an adapter."))
        if len(routes[target]) > 1:
            raise refusal(f"several services have the name {target}", f"Name one of them: {_choices(routes[target])}.")
        return {**routes[target][0], "weight": weight}

    models: Models = {name: [found] for name, found in routes.items()}
    for name, alias in settings.aliases.items():
        with problems.collect(f"aliases.{name}"):
            models[name] = [[route_to(*target) for target in split.items()] for split in alias]
            kinds = {tasks[one["service"]]: one["service"] for one in _each(models[name]) if one["service"] in tasks}
            if len(kinds) > 1:
                what = ", ".join(f"that of {service} is {task}" for task, service in kinds.items())
                raise refusal(f"its services differ in their tasks: {what}", "Give each task an alias of its own.")
    for name in sorted(name for name, found in routes.items() if len(found) > 1 and name not in settings.aliases):
        split = ", ".join(f"{route['billed']}: 1" for route in routes[name])
        problems.add(
            f"several services have the name {name}",
            f"Give it an alias that says which services get its requests, as in {name}: {{{split}}}.",
            "aliases",
        )
    problems.raise_any()
    return dict(sorted(models.items()))


def _choices(routes: list[Route]) -> str:
    return ", ".join(route["billed"] for route in routes)


def _each(choices: list[list[Route]]) -> Iterator[Route]:
    return (route for split in choices for route in split if route["weight"])


def keys_of(settings: GatewaySettings, services: Mapping[str, Service], models: Models) -> dict[str, Key]:
    problems, routes, keys = Problems(), routes_of(services), {}
    for name, key in settings.keys.items():
        for unknown in (model for model in key.models or () if model not in models):
            problems.add(f"there is no model {unknown}", did_you_mean(unknown, models), f"keys.{name}.models")
        keys[name] = Key(
            models=_allowed(key, routes, models),
            requests_per_minute=key.requests_per_minute,
            tokens_per_day=key.tokens_per_day,
            requests_at_once=key.requests_at_once,
            expires=key.expires,
        )
    problems.raise_any()
    return keys


def _allowed(key: NamedKey, routes: Mapping[str, list[Route]], models: Models) -> list[str]:
    """The names that it lists, and any other that leads only to services or adapters which it lists."""
    if key.models is None:
        return list(models)
    # An alias may have taken a service's name.
    reached = ((name, route["billed"]) for name in key.models for route in _each(models.get(name, [])))
    granted = {billed for name, billed in reached if any(route["billed"] == billed for route in routes.get(name, ()))}
    return [
        name
        for name, choices in models.items()
        if name in key.models or all(route["billed"] in granted for route in _each(choices))
    ]


def held_back(wanted: Gateway, had: Gateway, changing: Collection[str], serving: Collection[str]) -> list[str]:
    """The names that keep their old meaning until the `changing` services have started, lest they lead nowhere."""

    def waits(route: Route) -> bool:
        offer = had["services"].get(route["service"]) if route["service"] in serving else None
        return route["service"] in changing and not (offer and route["model"] in (*offer["names"], *offer["adapters"]))

    def is_held(name: str) -> bool:
        if name not in wanted["models"]:
            return all(route["service"] in changing for route in _each(had["models"][name]))
        return wanted["models"][name] != had["models"][name] and all(map(waits, _each(wanted["models"][name])))

    return list(filter(is_held, had["models"]))


def with_held(wanted: Gateway, had: Gateway, held: Collection[str]) -> Gateway:
    """A key keeps such a name only if it had it, and has not lost it."""
    services = dict(wanted["services"])
    for route in (route for name in held for route in _each(had["models"][name])):
        old = had["services"][route["service"]]
        services[route["service"]] = {**old, "doors": services.get(route["service"], old)["doors"]}

    def models_for(name: str, key: Key) -> list[str]:
        before = had["keys"][name]["models"] if name in had["keys"] else []
        kept = (
            model for model in before if model in held and (model in key["models"] or model not in wanted["models"])
        )
        return sorted({*(model for model in key["models"] if model not in held), *kept})

    return {
        **wanted,
        "services": services,
        "models": wanted["models"] | {name: had["models"][name] for name in held},
        "keys": {name: {**key, "models": models_for(name, key)} for name, key in wanted["keys"].items()},
    }
