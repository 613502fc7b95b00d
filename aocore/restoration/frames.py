"""Registering and averaging the raw frames of one shot, without its blinks and saccades."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from scipy import ndimage

from aocore.errors import InputError
from aocore.geometry import Scale
from aocore.image import RetinalImage
from aocore.registration import Match, Pose, Texture, image_texture, register, warp

# Two exposures have their own noise, so their finest detail agrees this well only in a copy.
_REPEAT_CORRELATION = 0.8
_LIGHT_BLOCKS = 4
_BLINK_LIGHT_CHANGE = 1 / 3
_SMEARED_CORRELATION_SHARE = 0.7
_TEMPLATE_FRAMES = 8
_REFERENCE_TRIES = 4


class FrameStatus(StrEnum):
    USED = "used"
    REPEAT = "repeat"
    BLINK = "blink"
    SACCADE = "saccade"


@dataclass(frozen=True, eq=False)
class FrameAverage:
    """`report` has a row a frame: its number from 1, its status and, if used, its `Pose`."""

    image: RetinalImage
    report: pd.DataFrame


def average_frames(frames: Iterable[np.ndarray], scale: Scale) -> FrameAverage:
    """The mean of the frames that show the retina sharply, at the eye's median position."""
    distinct, count = _without_repeats(frames)
    shape = distinct[0].shape
    if len(distinct) == 1:
        statuses, poses = {0: FrameStatus.USED}, {0: Pose()}
    else:
        template = _template(distinct, scale)
        matches = {i: register(template, _texture(frame, scale)) for i, frame in distinct.items()}
        statuses = _judge(distinct, matches)
        poses = {i: m.pose for i, m in matches.items() if m and statuses[i] is FrameStatus.USED}
        if len(poses) < 2:
            raise _no_common_retina()
        middle_xy = np.median([pose.centre(shape) for pose in poses.values()], axis=0)
        back_xy = np.round(Pose().centre(shape) - middle_xy)
        poses = {i: pose.shifted(back_xy) for i, pose in poses.items()}
    report = pd.DataFrame(
        [
            (i + 1, statuses.get(i, FrameStatus.REPEAT).value)
            + (astuple(poses[i]) if i in poses else (np.nan,) * 3)
            for i in range(count)
        ],
        columns=["frame", "status", "x_px", "y_px", "rotation_deg"],
    )
    return FrameAverage(RetinalImage.from_array(_mean(distinct, poses), scale), report)


def describe_frames(report: pd.DataFrame) -> str:
    """One sentence on what was averaged and what was dropped."""
    counts = report["status"].value_counts()
    dropped = ", ".join(
        f"{counts[status]} {status}{'s' * bool(counts[status] > 1)}"
        for status in FrameStatus
        if status is not FrameStatus.USED and status in counts
    )
    averaged = f"Averaged {counts[FrameStatus.USED]} of {len(report)} frames"
    return f"{averaged}; dropped {dropped}." if dropped else f"{averaged}."


def _without_repeats(frames: Iterable[np.ndarray]) -> tuple[dict[int, np.ndarray], int]:
    """The frames that differ from the one before, by index, and how many there were in all."""
    distinct, previous, count = {}, None, 0
    for count, frame in enumerate(frames, 1):
        if not np.isfinite(frame).all():
            frame = np.nan_to_num(frame, posinf=0, neginf=0)
        grain = np.diff(np.diff(frame.astype(np.float32), axis=0), axis=1)
        grain /= np.linalg.norm(grain) or 1
        if previous is None or np.vdot(grain, previous) < _REPEAT_CORRELATION:
            distinct[count - 1] = frame
        previous = grain
    return distinct, count


def _template(frames: dict[int, np.ndarray], scale: Scale) -> Texture:
    """The mean of a few clear frames, which noisy ones match more surely than a single frame."""
    clearest = sorted(frames, key=lambda i: -_clarity(frames[i], scale))
    stride = max(1, len(clearest) // _REFERENCE_TRIES)
    for reference in clearest[::stride]:
        fixed = _texture(frames[reference], scale)
        poses = {reference: Pose()}
        for index in clearest:
            if index != reference and (match := register(fixed, _texture(frames[index], scale))):
                poses[index] = match.pose
            if len(poses) == _TEMPLATE_FRAMES:
                break
        if len(poses) >= np.clip(len(frames) // 4, 2, _TEMPLATE_FRAMES):
            return _texture(_mean(frames, poses), scale)
    raise _no_common_retina()


def _judge(
    frames: dict[int, np.ndarray], matches: dict[int, Match | None]
) -> dict[int, FrameStatus]:
    """A blink changes the light over part of the field; a saccade smears or loses the match."""
    correlations = {i: match.correlation for i, match in matches.items() if match}
    if not correlations:
        raise _no_common_retina()
    light = {i: _block_means(frame) for i, frame in frames.items()}
    usual_light = np.median([light[i] for i in correlations], axis=0)
    # The second term serves frames whose background was subtracted, where ratios mean nothing.
    spread = np.median([frames[i][::4, ::4].std() for i in correlations])
    leeway = np.maximum(usual_light * _BLINK_LIGHT_CHANGE, spread)
    least_correlation = _SMEARED_CORRELATION_SHARE * np.median(list(correlations.values()))

    def status(index: int) -> FrameStatus:
        if (np.abs(light[index] - usual_light) > leeway).any():
            return FrameStatus.BLINK
        is_sharp = correlations.get(index, 0) >= least_correlation
        return FrameStatus.USED if is_sharp else FrameStatus.SACCADE

    return {index: status(index) for index in frames}


def _mean(frames: dict[int, np.ndarray], poses: dict[int, Pose]) -> np.ndarray:
    """NaN where no frame reaches."""
    shape = frames[0].shape
    total, count = np.zeros((2, *shape), np.float32)
    for index, pose in poses.items():
        pixels, covered = warp(frames[index].astype(np.float32), pose, shape)
        total += pixels * covered
        count += covered
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)


def _image(frame: np.ndarray, scale: Scale) -> RetinalImage:
    return RetinalImage(frame.astype(np.float32, copy=False), np.ones(frame.shape, bool), scale)


def _texture(frame: np.ndarray, scale: Scale) -> Texture:
    return image_texture(_image(frame, scale))


def _clarity(frame: np.ndarray, scale: Scale) -> float:
    """Detail of a cone's size over the finest grain, which is mostly noise."""
    pixels = _image(frame, scale).sensor
    smooth = ndimage.uniform_filter(pixels, 3)
    cone_sized = smooth - ndimage.uniform_filter(smooth, 7)
    return float(np.abs(cone_sized).mean() / (np.abs(pixels - smooth).mean() or np.inf))


def _block_means(frame: np.ndarray) -> np.ndarray:
    rows, columns = (size // _LIGHT_BLOCKS for size in frame.shape)
    blocks = frame[: rows * _LIGHT_BLOCKS, : columns * _LIGHT_BLOCKS]
    return blocks.reshape(_LIGHT_BLOCKS, rows, _LIGHT_BLOCKS, columns).mean(axis=(1, 3))


def _no_common_retina() -> InputError:
    return InputError(
        "The frames cannot be averaged: too few of them show the same retina clearly. "
        "If the pages are separate images, save each as its own file."
    )
