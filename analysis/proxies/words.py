"""A proxy study in sentences, for the card, the incident and `why`."""

from analysis.proxies import Cause, Proxy, Study
from analysis.wording import listed


def headline(study: Study) -> str:
    risen = [proxy for proxy in study.proxies if proxy.since]
    attributes = list(dict.fromkeys(proxy.group.attribute for proxy in risen or study.proxies))
    verb = "became easier to rebuild" if risen else "can be rebuilt"
    return f"{listed(attributes)} {verb} from its features"


def group(proxy: Proxy) -> str:
    return f"{proxy.group.attribute} ({proxy.group.name} against {proxy.group.against})"


def measured(proxy: Proxy) -> str:
    if proxy.auc_before is None:
        return f"The AUC is {proxy.auc:.3f} ({proxy.low:.3f} to {proxy.high:.3f}) at its first measurement."
    basis = "on the same rows" if proxy.paired else "against its recording"
    rise = f"{proxy.auc - proxy.auc_before:.3f} ({proxy.low:.3f} to {proxy.high:.3f})"
    return f"The AUC rose by {rise} since {proxy.since}, {basis}."


def causes(proxy: Proxy) -> str:
    if sure := [cause for cause in proxy.causes if cause.confirmed]:
        return " ".join(dict.fromkeys(map(_without, sure[:3])))
    if proxy.causes:
        leads = listed([f"`{cause.feature}`" for cause in proxy.causes])
        return f"None is confirmed by leaving it out. Look first at {leads}."
    return "No feature is confirmed as the cause." if proxy.since else ""


def _without(cause: Cause) -> str:
    names = listed([f"`{name}`" for name in sorted((cause.feature, *cause.left_out_with))])
    return f"Without {names} it is {cause.auc_without:.3f}."


def in_full(proxy: Proxy) -> str:
    return f"{group(proxy)}: {measured(proxy)} {causes(proxy)}".strip()


def confirmed(study: Study) -> list[str]:
    found = (cause for proxy in study.proxies for cause in proxy.causes)
    return list(dict.fromkeys(cause.feature for cause in found if cause.confirmed))
