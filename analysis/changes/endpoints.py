"""Which moves to or from "possibly serving" are news, where many versions list one endpoint."""

from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import candidates, may_serve, serving, undecided


def is_serving_news(before: Catalog, after: Catalog, model: str) -> bool:
    """Tell whether the model's new state says that something was deployed, or taken out of service.

    To register a version changes what is known of the others, and deploys nothing. What happens to an
    endpoint happens to all the versions that it may run, and only the newest tells of it.
    """
    if now := undecided(after, model):
        if may_serve(before, model) or all(group[-1] != model for group in now.values()):
            return False
        return bool(before.members(model)) or any(
            before.assets.get(endpoint) != after.assets.get(endpoint)
            or not any(may_serve(before, other) for other in group)
            for endpoint, group in now.items()
        )
    if (was := undecided(before, model)) and not serving(after, model).serving:
        return any(
            group[-1] == model and not any(_still_runs(after, endpoint, other) for other in group)
            for endpoint, group in was.items()
        )
    return True


def _still_runs(catalog: Catalog, endpoint: str, model: str) -> bool:
    is_live = serving(catalog, endpoint).serving
    return bool(is_live) and model in candidates(catalog).get(endpoint, ())
