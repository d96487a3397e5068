"""Finds the final answer that a reply marks. A chat's label and a policy's response are both such replies."""

import re

_MARK = re.compile(r"<answer>|\\boxed\{|\b(?:Answer|ANSWER)\*{0,2} ?[:\uff1a](?:\*\*(?=\s))?")


def without_thoughts(reply: str) -> str:
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def marked_answer(reply: str) -> tuple[str, str]:
    r"""What the last `Answer:`, `<answer>` or `\boxed{}` marks, and what follows it. With no mark, it is all."""
    marks = list(_MARK.finditer(reply))
    if not marks:
        return reply.strip(), ""
    rest = reply[marks[-1].end() :]
    if marks[-1][0] == r"\boxed{":
        end = _closing_brace(rest)
        return rest[:end].strip(), rest[end + 1 :]
    inside, _, after = rest.partition("</answer>")
    return inside.strip(), after


def _closing_brace(text: str) -> int:
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    return len(text)
