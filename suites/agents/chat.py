"""A conversation with a model, and its transcript. Importing this needs the model library."""

import json
import logging
import time
from collections.abc import Sequence

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from omh_lib.api import Instance, RunError
from omh_lib.common.excerpts import clip

from . import wire
from .model import Model
from .reply import Reply, Tool

_LONGEST_KEPT = 20_000
# What a provider adds to a request, in tokens: its own words on using tools, and the framing of a message.
_TOOLS_OVERHEAD, _MESSAGE_OVERHEAD = 1000, 50


class Chat:
    def __init__(
        self, instance: Instance, model: Model, instructions: str, tools: Sequence[Tool] = (), *, show: bool = False
    ) -> None:
        self.reply = Reply()
        self.size = 0  # in bytes, of all that has been said
        self._instance, self._model, self._show = instance, model, show
        self._tools = {tool.name: tool for tool in tools}
        self._messages: list[ModelMessage] = []
        self._unsent: list[ModelRequestPart] = [SystemPromptPart(instructions)]
        self._note("system", instructions)

    def say(self, text: str, most_calls: int = 0) -> Reply:
        """Runs the tools that the model calls, until it answers or has used up its calls."""
        self._unsent.append(UserPromptPart(text))
        self._note("user", text)
        while (response := self._send(may_call=most_calls > 0)).tool_calls and most_calls > 0:
            for call in response.tool_calls:
                result = self._run(call) if most_calls > 0 else "Not run: no more calls are allowed. Answer now."
                most_calls -= 1
                self._unsent.append(ToolReturnPart(call.tool_name, result, call.tool_call_id))
                self._note("tool", result, name=call.tool_name, arguments=call.args_as_json_str())
        self.reply.text = (response.text or "").strip()
        if not self.reply.text and response.finish_reason == "length":
            raise RunError(
                f"{self._model} used its {self._model.args.max_tokens} tokens before it said anything. "
                "Raise model_args.max_tokens."
            )
        return self.reply

    def _send(self, *, may_call: bool) -> ModelResponse:
        started, sent = time.perf_counter(), self.reply.transcript[-1]["content"]
        self._messages.append(ModelRequest(self._unsent))
        self._unsent = []
        parameters = ModelRequestParameters(function_tools=[_definition(tool) for tool in self._tools.values()])
        # No token is shorter than a byte.
        most = self.size + _MESSAGE_OVERHEAD * len(self.reply.transcript) + _TOOLS_OVERHEAD * bool(self._tools)
        most += self.reply.output_tokens  # hidden reasoning is sent back too, and is paid for again
        response = wire.request(
            self._instance, self._model, self._messages, parameters, most_input_tokens=most, may_call=may_call
        )
        self._messages.append(response)
        self.reply.input_tokens += response.usage.input_tokens
        self.reply.output_tokens += response.usage.output_tokens
        self.size += len(_encoded(response.thinking or ""))  # it is sent back with the results of tools
        if response.text or not response.tool_calls:
            self._note("assistant", response.text or "")
        calls = [f"{call.tool_name}({call.args_as_json_str()})" for call in response.tool_calls]
        said = "\n".join(filter(None, [response.text, *calls]))
        self._instance.trace.add(f"{self._model.id}: {sent}", said, started)
        return response

    def _run(self, call: ToolCallPart) -> str:
        """Runs a tool for the model, which is told of its own mistakes. The memory system's errors pass through."""
        if (tool := self._tools.get(call.tool_name)) is None:
            return f"There is no such tool. Choose from: {', '.join(self._tools)}."
        try:
            value = json.loads(call.args_as_json_str())[tool.parameter]
        except (ValueError, KeyError, TypeError):
            value = None
        if not isinstance(value, str) or not value.strip():
            return f"Give {tool.parameter!r} as a string that isn't empty."
        return tool.run(_encoded(value).decode())

    def _note(self, role: str, content: str, **details: str) -> None:
        self.size += sum(len(_encoded(text)) for text in (content, *details.values()))
        self.reply.transcript.append({"role": role, "content": clip(content, _LONGEST_KEPT), **details})
        if self._show:
            logging.getLogger("omh").info("%s: %s", " ".join([role, *details.values()]), clip(content))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _definition(tool: Tool) -> ToolDefinition:
    schema = {"type": "object", "properties": {tool.parameter: {"type": "string"}}, "required": [tool.parameter]}
    return ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=schema)
