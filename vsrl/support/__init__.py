"""What every layer uses: settings, files, tables, progress and errors."""

from vsrl.support.config import Settings, first_problem, read_yaml, split_endpoint, unknown, validate
from vsrl.support.errors import EPISODE_FAILURES, InputError, OutsideVideo, RequestError, Stopped, ToolError, VideoError
from vsrl.support.files import read_json, read_jsonl, read_text, replacing, write_json, write_json_by_name, write_jsonl
from vsrl.support.functions import import_function
from vsrl.support.tables import Rows, folder_of, is_table, numbered, read_json_value, read_table, table_digest
