"""What the policy can call."""

from vsrl.tools.context import ToolContext, ToolResult
from vsrl.tools.tool import Tool, load_tool
