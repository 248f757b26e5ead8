"""What a user can say about an agent and its judge."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from .prompts import checked_answer_prompt, fill

PROVIDERS = ("anthropic", "openai")
Strategy = Literal[
    "no_memory",
    "tool_use",
    "recall_only_tool_use",
    "deterministic",
    "deterministic_with_delete",
    "recall_only_deterministic",
]


def _checked_model_id(model_id: str) -> str:
    provider, _, name = model_id.partition(":")
    if provider not in PROVIDERS or name.split() != [name]:
        raise PydanticCustomError(
            "model_id",
            "{given} is not anthropic:MODEL or openai:MODEL (openai: also serves any server in OPENAI_BASE_URL)",
            {"given": repr(model_id)},
        )
    return model_id


ModelId = Annotated[str, AfterValidator(_checked_model_id)]
AnswerPrompt = Annotated[str, AfterValidator(checked_answer_prompt)]
# Strict, since YAML's `yes` would pass for 1.
Count = Annotated[int, Field(ge=1, strict=True)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())


class Prices(_Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelArgs(_Settings):
    """Only what leaves the highest price of a call known."""

    max_tokens: Count = Field(default=1024, validation_alias=AliasChoices("max_tokens", "max_completion_tokens"))
    timeout: float = Field(default=120, gt=0)  # seconds for one attempt
    max_retries: int = Field(default=4, ge=0)
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, ge=0, le=1)
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop_sequences: list[str] | None = None
    parallel_tool_calls: bool | None = None
    thinking: bool | Literal["minimal", "low", "medium", "high"] | None = None


def check_thinking(model_id: str, args: ModelArgs, where: str = "model_args") -> None:
    """Refuses a thinking budget that would be sent at or above max_tokens, which Anthropic's API rejects."""
    provider, _, name = model_id.partition(":")
    if provider != "anthropic" or not args.thinking:
        return
    try:
        from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP, anthropic_model_profile
    except ImportError:
        return  # `Model.require` names what to install
    if (anthropic_model_profile(name) or {}).get("anthropic_supports_adaptive_thinking"):
        return
    # For a Claude model, the library lowers a budget that doesn't fit, as far as the least.
    budget = ANTHROPIC_THINKING_BUDGET_MAP["minimal" if name.startswith("claude-") else args.thinking]
    if budget >= args.max_tokens:
        raise PydanticCustomError(
            "thinking",
            "thinking on {model} takes at least {budget} tokens, which leaves none of the {most} for the answer. "
            "Raise {where}.max_tokens, or leave thinking out",
            {"model": model_id, "budget": budget, "most": args.max_tokens, "where": where},
        )


class AgentSettings(_Settings):
    type: Literal["agent"] = "agent"
    model_id: ModelId
    instructions: str = Field(min_length=1)
    memory_strategy: Strategy = "no_memory"
    model_args: ModelArgs = ModelArgs()
    prices: Prices | None = None
    max_tool_executions: Count = 10
    max_input_tokens: Count | None = None
    approx_chars_per_token: float = Field(default=4, gt=0)
    enable_console_trace: bool = False

    @model_validator(mode="after")
    def _can_think(self) -> Self:
        check_thinking(self.model_id, self.model_args)
        return self


class EvaluatorSettings(_Settings):
    type: str | None = None  # a label: each question's type picks the rule
    judge_model_id: ModelId | None = None  # by default the agent's model
    model_args: ModelArgs = ModelArgs()
    prices: Prices | None = None
    # A verdict is 0 or 1, so every threshold in this range passes the same answers.
    success_threshold: float = Field(default=1, gt=0, le=1)
    judge_system_prompt: str | None = Field(default=None, min_length=1)
    judge_template: str = ""
    evidence_chunk: str = ""
    evidence_rule: str = ""
    evidence_wrong_clause: str = ""

    @model_validator(mode="after")
    def _can_fill(self) -> Self:
        self.prompt("", "", "", evidence="some")
        return self

    def prompt(self, question: str, answer: str, response: str, *, evidence: str) -> str:
        """Fills the template twice: with the parts on evidence, which are empty without any, and then the rest."""
        parts = {
            "evidence_section": fill(self.evidence_chunk, evidence_context=evidence),
            "evidence_rule": self.evidence_rule,
            "evidence_wrong_clause": self.evidence_wrong_clause,
        }
        first = {name: text.replace("{", "{{").replace("}", "}}") if evidence else "" for name, text in parts.items()}
        second = {"question": question, "answer": answer, "response": response}
        return fill(fill(self.judge_template, **first, **{name: f"{{{name}}}" for name in second}), **second)
