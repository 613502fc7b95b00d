"""The Check page's banner: the verdict, or why there is none. It names no patient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape

import streamlit as st

from aocore import palette
from aocore.geometry import describe_fixation
from aocore.quality.verdict import Decision, Verdict, retaking_is_futile
from aocore.services.check.sittings import SHOWN_FOR, JudgedShot, Sitting
from aocore.services.check.watcher import Failure, WatchStatus
from aocore.store.tables import utc_now

_NEUTRAL = palette.CHECK_COLOURS["neutral"]
_ALARM = palette.CHECK_COLOURS["not watching"]
_HEADLINES = {
    Decision.KEEP: ("KEEP", palette.CHECK_COLOURS["keep"]),
    Decision.RETAKE: ("RETAKE", palette.CHECK_COLOURS["retake"]),
    Decision.NOT_CONES: ("NOT A CONE IMAGE", _NEUTRAL),
}
_NOT_CHECKING = "New shots are not being checked"
# The browser swaps the banners by itself, since a server that has stopped cannot.
_OFFLINE = "[data-test-connection-state]:not([data-test-connection-state=CONNECTED])"
_STYLE = f"""<style>
.check-banner {{ color: white; border-radius: 12px; padding: 12px 28px; min-height: 132px;
  display: flex; flex-wrap: wrap; gap: 4px 36px; align-items: center; box-sizing: border-box }}
.check-banner > b {{ line-height: 1 }}
.check-banner > div {{ flex: 1 1 260px; font-size: clamp(16px, 1.5vw, 20px); line-height: 1.3 }}
.check-banner > div > b {{ display: block; font-size: 1.6em; font-weight: 600; line-height: 1.2 }}
.check-line {{ color: white; border-radius: 8px; padding: 4px 28px; margin-top: 6px;
  font-size: clamp(16px, 1.5vw, 20px) }}
.check-offline, {_OFFLINE} .check-live {{ display: none }}
{_OFFLINE} .check-offline {{ display: block }}
</style>"""


@dataclass(frozen=True)
class Banner:
    """`lines` stand under it, each as its text and colour, so that neither hides the other."""

    headline: str
    reason: str
    advice: str = ""
    colour: str = _NEUTRAL
    about: str = ""
    lines: Sequence[tuple[str, str]] = ()


def choose_banner(status: WatchStatus, sitting: Sitting | None, was_dropped: bool) -> Banner:
    """Decide what the operator most needs to see. A verdict never stands for a later shot.

    `was_dropped` says that the latest shot is a file that this person dropped on the page.
    """
    outage = _outage(status)
    failure = status.failure
    since = sitting.latest.arrived_at if sitting else utc_now() - SHOWN_FOR
    if failure and failure.arrived_at < since:
        failure = None
    retakes = list(sitting.still_to_retake) if sitting else []
    lines = []
    if sitting and (was_dropped or not outage) and not _displaces_verdict(status, failure):
        banner = replace(_verdict_banner(sitting), about=describe_shot(sitting.latest))
        if outage:
            lines.append((f"{outage.headline}: {outage.reason.lower()}.", _ALARM))
        if failure:
            lines.append(("A small image, such as a thumbnail, was passed over.", _NEUTRAL))
    else:
        banner = outage or _waiting_banner(status, failure)
        if sitting and _verdict_banner(sitting).headline == "RETAKE":
            retakes.append(sitting.latest)
    if retakes and sitting:
        places = "; ".join(_describe_retake(shot, sitting) for shot in retakes)
        lines.insert(0, (f"Still to RETAKE: {places}", _HEADLINES[Decision.RETAKE][1]))
    return replace(banner, lines=lines)


def show_banner(banner: Banner) -> None:
    offline = Banner("NOT CONNECTED", "This page is not live", "Check that aocore runs.", _ALARM)
    st.html(
        f'{_STYLE}<div class="check-live" role="status">{_html(banner)}</div>'
        f'<div class="check-offline">{_html(offline)}</div>'
    )


def describe_shot(shot: JudgedShot) -> str:
    fixation_deg = shot.image.fixation_deg
    return f"Shot {shot.number}" + (f" · {describe_fixation(fixation_deg)}" if fixation_deg else "")


def describe_usable(verdict: Verdict) -> str:
    if verdict.usable_share is None:
        return "by blur"
    # Rounded down, so that a share just under the threshold does not read as reaching it.
    return f"{int(100 * verdict.usable_share)}% usable"


def _outage(status: WatchStatus) -> Banner | None:
    if status.folder is None:
        advice = "Choose the camera's folder above; an administrator allows it under Settings."
        return Banner("NOT WATCHING", _NOT_CHECKING, f"{advice} Or drop a file below.", _ALARM)
    if status.is_starting:
        return Banner("Starting…", "Looking through the folder", "Shots taken now will be checked.")
    if not status.is_present or status.is_stalled:
        headline = "NOT ANSWERING" if status.is_present else "FOLDER NOT FOUND"
        advice = (
            "Check the network or the disk. Watching resumes by itself when the folder returns."
        )
        return Banner(headline, _NOT_CHECKING, advice, _ALARM)
    return None


def _displaces_verdict(status: WatchStatus, failure: Failure | None) -> bool:
    return status.is_checking or (failure is not None and not failure.is_small)


def _waiting_banner(status: WatchStatus, failure: Failure | None) -> Banner:
    if status.is_checking:
        return Banner("Checking…", "A new shot has arrived")
    if failure:
        return Banner("NOT CHECKED", "The last file could not be used", failure.reason, _ALARM)
    return Banner("Ready", "Take a shot", "Its verdict shows here, and the shot is stored.")


def _verdict_banner(sitting: Sitting) -> Banner:
    verdict, best = sitting.latest.verdict, sitting.repeats[0]
    headline, colour = _HEADLINES[verdict.decision]
    reason, advice = verdict.reason, verdict.advice
    if verdict.decision is Decision.NOT_CONES:
        advice = "Its focus is far and it shows no cones. If it was meant for the cones, retake it."
    elif verdict.usable_share is None:
        advice = f"Judged by blur: too little of this shot can show cones. {advice}"
    else:
        reason = f"{describe_usable(verdict)} · {reason}"
        advice = advice or "Vessels, and cones too fine to resolve, do not count against a shot."
    if retaking_is_futile([shot.verdict for shot in sitting.repeats]):
        advice = "Repeats here were no clearer, so retaking is unlikely to help. All are stored."
    elif verdict.decision is Decision.RETAKE and best.verdict.decision is Decision.KEEP:
        advice = f"This shot is poor, but shot {best.number} of this place is good."
    else:
        return Banner(headline, reason, advice, colour)
    return Banner("MOVE ON", reason, advice, palette.CHECK_COLOURS["move on"])


def _describe_retake(shot: JudgedShot, sitting: Sitting) -> str:
    image = shot.image
    place = describe_fixation(image.fixation_deg) if image.fixation_deg else f"shot {shot.number}"
    if image.visit_id != sitting.latest.image.visit_id:
        place = f"{place} of the sitting before, {image.eye}"
    return f"{place} ({shot.verdict.reason.lower()})"


def _html(banner: Banner) -> str:
    size = "clamp(40px, 12vw, 88px)" if len(banner.headline) < 9 else "clamp(26px, 7vw, 46px)"
    lines = "".join(
        f'<div class="check-line" style="background:{colour}">{escape(text)}</div>'
        for text, colour in banner.lines
    )
    return (
        f'<div class="check-banner" style="background:{banner.colour}">'
        f'<b style="font-size:{size}">{escape(banner.headline)}</b>'
        f"<div>{escape(banner.about)}<b>{escape(banner.reason)}</b>{escape(banner.advice)}</div>"
        f"</div>{lines}"
    )
