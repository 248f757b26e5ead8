import json


def sample(folder, size, seed):
    """In file order, which the real script keeps only when it takes everything."""
    return json.loads((folder / "longmemeval_s_cleaned.json").read_text())[:size]


def texts(question, granularity):
    found = []
    for date, session in zip(question["haystack_dates"], question["haystack_sessions"], strict=True):
        turns = [f"{turn['role']}: {turn['content']}" for turn in session]
        found += [f"[{date}] {text}" for text in (turns if granularity == "turn" else ["\n".join(turns)])]
    return found
