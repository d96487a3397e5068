"""MVBench. Each kind of question has its own file and its own folder, and videos' names repeat."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Task
from vsrl.records.paths import with_rate

FRAMES_A_SECOND = 3  # of the videos that are folders of frames
FOLDERS = {
    "star/Charades_v1_480": ["action_sequence", "action_prediction", "object_interaction"],
    "ssv2_video": ["action_antonym"],
    "Moments_in_Time_Raw/videos": ["fine_grained_action"],
    "FunQA_test/test": ["unexpected_action"],
    "clevrer/video_validation": [
        *("object_existence", "moving_direction", "moving_count", "moving_attribute", "counterfactual_inference")
    ],
    "perception/videos": ["object_shuffle", "action_count", "state_change", "character_order"],
    "sta/sta_video": ["action_localization"],
    "scene_qa/video": ["scene_transition"],
    "nturgbd": ["fine_grained_pose"],
    "vlnqa": ["egocentric_navigation"],
    "tvqa/frames_fps3_hq": ["episodic_reasoning"],
}


class QuestionRow(Row):
    video: str
    question: str
    candidates: list[str]
    answer: str
    start: float | None = None
    end: float | None = None


def read(files: PublishedFiles) -> Iterator[Task | None]:
    for file in files.with_suffix(".json"):
        folder = next((folder for folder, kinds in FOLDERS.items() if file.stem in kinds), "")
        others = [each.partition("/")[0] for each in FOLDERS if folder and each != folder]
        for row in files.rows(QuestionRow, file):
            id = f"{file.stem}_{files.number}"
            name = str(PurePosixPath(folder, row.video))
            start = row.start
            end = row.end
            if (start or 0) < 0 or (end is not None and end <= (start or 0)):
                files.note("Tasks whose window is empty or starts below 0, of which the rest of the video is shown", id)
                start = max(start or 0, 0)
                end = end if end and end > start else None
            choice = files.choice(id, row.candidates, row.answer)
            is_frames = (files.videos / name).is_dir()
            video = with_rate(str(files.videos / name), FRAMES_A_SECOND) if is_frames else files.video(name, others)
            yield files.task(id, video=video, question=row.question, **choice, family=file.stem, start=start, end=end)
