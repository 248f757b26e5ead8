"""A model that takes one turn of a conversation, and uses its memory as its strategy says."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from omh_lib.api import Instance, RunError

from .model import Model
from .notebook import Notebook
from .prompts import answer_prompt
from .reply import Reply, Tool
from .settings import AgentSettings

if TYPE_CHECKING:
    from .chat import Chat

_FORGET = re.compile(
    r"\s*(?:(?:please|kindly|(?:can|could|would) you)[\s,]+)*(?:forget|erase|delete)\s+"
    r"(?:(?:that|about|what I (?:said|told you) about)\s+)?(?P<what>\S.*)",
    re.IGNORECASE | re.DOTALL,
)
_HEADING, _NOTHING = "Memories:\n", "(none)"
_WHOLE_HISTORY_TOKENS = 120_000
# For estimates only.
_ANSWER_TOKENS, _TOOL_TOKENS = 150, 500


class Agent:
    """It holds no state, so that threads can share it and no turn knows of another except through the memory."""

    def __init__(self, settings: AgentSettings, history_chars: int | None = None) -> None:
        """`history_chars` limits what it gets of a whole history."""
        self.settings, self._history_chars = settings, history_chars
        self.model = Model.of(settings.model_id, settings.model_args, settings.prices)
        strategy = settings.memory_strategy
        self.reads = strategy != "no_memory"
        self.writes = self.reads and not strategy.startswith("recall_only")
        self._has_tools = strategy.endswith("tool_use")

    def require(self) -> None:
        """Raises UsageError if the library, a key or the price is missing."""
        self.model.require()

    def estimate(self, question_chars: float, memory_chars: float) -> float:
        """The likely price of one answer, in US dollars. It needs no key."""
        per_token = self.settings.approx_chars_per_token
        asked = (len(self.settings.instructions) + question_chars) / per_token + _TOOL_TOKENS * self._has_tools
        most = self.settings.max_input_tokens or max(_WHOLE_HISTORY_TOKENS, (self._history_chars or 0) / per_token)
        given = min(asked + self.reads * memory_chars / per_token, most)
        output = min(_ANSWER_TOKENS, self.model.args.max_tokens)
        return self.model.price(given, output) + self._has_tools * self.model.price(asked, output)

    def answer(self, instance: Instance, question: str, memories: Sequence[str]) -> Reply:
        """Answers from these memories, best first, whatever the strategy. Raises RunError."""
        chat = self._chat(instance)
        return chat.say(f"{_HEADING}{self._listed(chat, memories, beside=question)}\n\n{question}")

    def turn(
        self,
        notebook: Notebook,
        text: str,
        *,
        date: str | None = None,
        hint: str | None = None,
        template: str | None = None,
    ) -> Reply:
        """Replies to what the user said. The model also sees the date and the hint, which no search is given."""
        prompt = "\n".join(filter(None, [date and f"Today is {date}.", text, hint]))
        prompt = answer_prompt(template, text, date) if template else prompt
        if self._has_tools:
            return self._with_tools(notebook, prompt, stamp=f"[{date}] " if date else "")
        chat = self._chat(notebook.instance)
        if not self.reads:
            return chat.say(prompt)
        if self.settings.memory_strategy == "deterministic_with_delete" and (request := _FORGET.match(text)):
            return chat.say(f"Your memory reports: {notebook.delete(request['what'])}\n\n{prompt}")
        reply = chat.say(f"{_HEADING}{self._recalled(chat, notebook, text, beside=prompt)}\n\n{prompt}")
        if self.writes:
            notebook.retain(f"{f'[{date}] ' if date else ''}user: {text}\nassistant: {reply.text}")
        return reply

    def _with_tools(self, notebook: Notebook, prompt: str, stamp: str) -> Reply:
        def recall(query: str) -> str:
            return self._recalled(chat, notebook, query)

        def retain(content: str) -> str:
            return notebook.retain(stamp + content)

        tools = [Tool("recall", "Search your memory of earlier conversations with the user.", "query", recall)]
        if self.writes:
            tools += [
                Tool("retain", "Store something that the user said and that may matter later.", "content", retain),
                Tool("delete", "Delete the one memory that best matches the query.", "query", notebook.delete),
            ]
        chat = self._chat(notebook.instance, tools)
        return chat.say(prompt, self.settings.max_tool_executions)

    def _chat(self, instance: Instance, tools: Sequence[Tool] = ()) -> "Chat":
        self.require()
        from .chat import Chat

        return Chat(instance, self.model, self.settings.instructions, tools, show=self.settings.enable_console_trace)

    def _recalled(self, chat: "Chat", notebook: Notebook, query: str, beside: str = "") -> str:
        return self._listed(chat, notebook.recall(query), beside=beside, history=notebook.is_whole_history)

    def _listed(self, chat: "Chat", memories: Sequence[str], *, beside: str, history: bool = False) -> str:
        """As many as fit: the best, or of a whole history the newest."""
        lines = [f"- {memory}" for memory in (reversed(memories) if history else memories)]
        offered, usual = lines, _WHOLE_HISTORY_TOKENS if history and not self._history_chars else None
        if history and self._history_chars:
            lines = _fitting(lines, self._history_chars)
        if most := self.settings.max_input_tokens or usual:
            room = most * self.settings.approx_chars_per_token - chat.size - len(f"{_HEADING}\n\n{beside}")
            if room < 0 and beside:
                raise RunError(f"The instructions and the question alone pass max_input_tokens, {most}. Raise it.")
            lines = _fitting(lines, int(room))
        chat.reply.truncated |= lines != offered
        return "\n".join(reversed(lines) if history else lines) or _NOTHING


def _fitting(lines: Sequence[str], room: int) -> list[str]:
    """The line that crosses the limit is cut, since one long memory may be all that there is."""
    kept = []
    for line in lines:
        if room <= 0:
            break
        kept.append(line[:room])
        room -= len(line) + 1
    return kept
