"""Prompts that the user writes, with placeholders in braces."""

from string import Formatter


def fill(template: str, **values: str) -> str:
    """As `str.format`, for plain names only. Raises ValueError, which says what may be written."""
    known = ", ".join(f"{{{name}}}" for name in values)
    remedy = f"The placeholders are {known}. For a brace itself, double it"
    try:
        parts = [*Formatter().parse(template)]
    except ValueError:
        raise ValueError(f"A brace has no partner. {remedy}") from None
    for _, name, spec, conversion in parts:
        if name is not None and (name not in values or spec or conversion):
            raise ValueError(f"There is no placeholder {{{name}}}. {remedy}")
    return template.format(**values)


def answer_prompt(template: str, question: str, date: str | None) -> str:
    return fill(template, question=question, question_date=date or "unknown")


def checked_answer_prompt(template: str) -> str:
    if "\0" not in answer_prompt(template, "\0", None):
        raise ValueError("It would leave the question out. Put {question} where that belongs")
    return template
