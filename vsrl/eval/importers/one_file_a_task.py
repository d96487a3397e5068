"""MVBench and MLVU. Each kind of question has its own file and its own folder, and videos' names repeat."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from vsrl.eval.importers.source import Row, Source
from vsrl.records import Task

MVBENCH_FOLDERS = {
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
MLVU_FOLDERS = [
    *("1_plotQA", "2_needle", "3_ego", "4_count", "5_order", "6_anomaly_reco", "7_topic_reasoning"),
    *("8_sub_scene", "9_summary"),
]


class MVBenchQuestion(Row):
    video: str
    question: str
    candidates: list[str]
    answer: str
    start: float | None = None
    end: float | None = None


class MLVUQuestion(Row):
    video: str
    question: str
    candidates: list[str] | None = None
    answer: str | None = None
    question_type: str


def read_mvbench(source: Source) -> Iterator[Task]:
    for file in source.files(".json"):
        folder = next((folder for folder, kinds in MVBENCH_FOLDERS.items() if file.stem in kinds), "")
        others = [each.partition("/")[0] for each in MVBENCH_FOLDERS if folder and each != folder]
        for number, row in enumerate(source.rows(MVBenchQuestion, file)):
            id, name, start, end = f"{file.stem}_{number}", str(PurePosixPath(folder, row.video)), row.start, row.end
            if (source.videos / name).is_dir():
                source.note(
                    "Folders of frames, which are not read; make each into NAME.mp4, at 3 frames a second", name
                )
            if (start or 0) < 0 or (end is not None and end <= (start or 0)):
                source.note(
                    "Tasks whose window is empty or starts below 0, of which the rest of the video is shown", id
                )
                start = max(start or 0, 0)
                end = end if end and end > start else None
            choice = source.choice(id, row.candidates, row.answer)
            video = source.video(name, others)
            yield source.task(id, video=video, question=row.question, **choice, family=file.stem, start=start, end=end)


def read_mlvu(source: Source) -> Iterator[Task]:
    for file in source.files(".json"):
        others = [folder for folder in MLVU_FOLDERS if file.stem in MLVU_FOLDERS and folder != file.stem]
        for number, row in enumerate(source.rows(MLVUQuestion, file)):
            id = f"{file.stem}_{number}"
            if row.candidates or not row.answer:
                answer = source.choice(id, row.candidates or [], row.answer or None)
            else:
                source.note("Open-ended tasks, which are no part of M-Avg and need --judge", id)
                answer = {"answer": row.answer}
            video = source.video(f"{file.stem}/{row.video}", others)
            yield source.task(id, video=video, question=row.question, **answer, family=row.question_type)
