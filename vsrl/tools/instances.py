"""The numbers by which one episode knows the things that it has found."""

from collections.abc import Sequence

from vsrl.perception import Detection
from vsrl.perception.tracking import Track, match
from vsrl.records.boxes import iou
from vsrl.support import ToolError

NEAR_SECONDS = 1.0  # over a longer gap, only a thing that has not moved is taken to be the same
UNMOVED_IOU, UNMOVED_COLOURS = 0.7, 0.8


class Instances:
    def __init__(self) -> None:
        self._sightings: dict[int, dict[float, Detection]] = {}

    def label(self, id: int) -> str:
        return next(iter(self._sightings[id].values())).label

    def add(self, id: int | None, time: float, detection: Detection) -> int:
        """Note a sighting. With no id, it is of a new thing."""
        id = id or len(self._sightings) + 1
        self._sightings.setdefault(id, {})[time] = detection
        return id

    def nearest(self, id: int, time: float) -> tuple[float, Detection]:
        if id not in self._sightings:
            ids = f"Ids run from 1 to {len(self._sightings)}." if self._sightings else "Detect first, or describe it."
            raise ToolError(f"nothing has the id {id}. {ids}")
        return min(self._sightings[id].items(), key=lambda sighting: abs(sighting[0] - time))

    def recognise(self, time: float, detections: Sequence[Detection]) -> dict[Detection, int]:
        """The ids that some of a frame's detections have already."""
        ids: dict[Detection, int] = {}
        tracks: dict[Track, int] = {}
        for id in self._sightings:
            when, seen = self.nearest(id, time)
            if when == time:
                for detection in detections:
                    if iou(detection.box, seen.box) > UNMOVED_IOU:
                        ids.setdefault(detection, id)
            elif abs(when - time) <= NEAR_SECONDS:
                tracks[Track(when, seen)] = id
            elif any(_is_unmoved(seen, detection) for detection in detections):
                tracks[Track(time, seen)] = id
        pairs = match(list(tracks), time, [detection for detection in detections if detection not in ids])
        return ids | {detection: tracks[track] for track, detection in pairs.items()}


def _is_unmoved(before: Detection, now: Detection) -> bool:
    return iou(before.box, now.box) > UNMOVED_IOU and float(before.colours @ now.colours) > UNMOVED_COLOURS
