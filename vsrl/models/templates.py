"""Additions to chat templates that leave tools out, so that other code shows an export the prompt it was trained on."""

from trl import chat_template_utils

HOW_TO_CALL = 'Call a tool as <tool_call>{"name": ..., "arguments": {...}}</tool_call>. The tools:'

_AS_TEXT = """
{%- set flat = namespace(messages=[], text="") -%}
{%- for message in messages -%}
    {%- set flat.text = message.content if message.content is string else "" -%}
    {%- for part in (message.content or []) if message.content is not string -%}
        {%- set flat.text = flat.text + (part.text if "text" in part else IMAGE) -%}
    {%- endfor -%}
    {%- set flat.messages = flat.messages + [dict(message, content=flat.text)] -%}
{%- endfor -%}
{%- set messages = flat.messages -%}
"""
_TOOLS_IN_PLAIN_TURNS = """
{%- set plain = namespace(messages=[], system="", parts=[]) -%}
{%- for message in messages -%}
    {%- set content = message.content or "" -%}
    {%- set plain.parts = [{"type": "text", "text": content}] if content is string else content -%}
    {%- for call in message.tool_calls or [] -%}
        {%- set body = {"name": call.function.name, "arguments": call.function.arguments} -%}
        {%- set said = plain.parts | map(attribute="text") | join -%}
        {%- set text = (said + "\\n" if said else "") + "<tool_call>\\n" + body | tojson + "\\n</tool_call>" -%}
        {%- set plain.parts = [{"type": "text", "text": text}] -%}
    {%- endfor -%}
    {%- if message.role == "system" -%}
        {%- set plain.system = plain.parts | map(attribute="text") | join -%}
    {%- else -%}
        {%- set role = "user" if message.role == "tool" else message.role -%}
        {%- set plain.messages = plain.messages + [{"role": role, "content": plain.parts}] -%}
    {%- endif -%}
{%- endfor -%}
{%- for tool in tools or [] -%}
    {%- set lead = "\\nHOW_TO_CALL\\n" if loop.first else "\\n" -%}
    {%- set plain.system = plain.system + lead + tool | tojson(ensure_ascii=True) -%}
{%- endfor -%}
{%- set system = [{"role": "system", "content": [{"type": "text", "text": plain.system | trim}]}] -%}
{%- set messages = (system if plain.system else []) + plain.messages -%}
"""


def with_qwen_tools(template: str) -> str:
    """Qwen2.5-VL's own has no tools. That of its text model has the format of calls and results."""
    if "tool_call" in template:
        return template
    flattening = _AS_TEXT.replace("IMAGE", '"<|vision_start|><|image_pad|><|vision_end|>"')
    condition = '{%- if tools or messages | selectattr("role", "eq", "tool") | list -%}'
    return f"{condition}{flattening}{chat_template_utils.qwen2_5_chat_template}{{%- else -%}}{template}{{%- endif -%}}"


def with_thinking(template: str, thinking: bool) -> str:
    """As its default, which a request can still change."""
    default = f"{{%- set enable_thinking = {str(thinking).lower()} -%}}"
    return f"{{%- if enable_thinking is not defined -%}}{default}{{%- endif -%}}{template}"


def with_plain_tools(template: str, takes_parts: bool) -> str:
    """The tools go in the system prompt, and their results in the user's turns."""
    prelude = _TOOLS_IN_PLAIN_TURNS.replace("HOW_TO_CALL", HOW_TO_CALL.replace('"', '\\"'))
    return (prelude + ("" if takes_parts else _AS_TEXT.replace("IMAGE", '""'))).lstrip() + template
