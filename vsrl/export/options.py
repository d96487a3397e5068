from pathlib import Path

from vsrl.config import Settings


class ExportOptions(Settings):
    model: str
    """The adapter to merge into its base model."""
    output: Path
    """Folder for the merged model."""
    overwrite: bool = False
    """Replace the export that the output folder holds."""
