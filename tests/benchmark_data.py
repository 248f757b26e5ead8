"""Invented data in the formats of LongMemEval and LoCoMo, with the quirks of the real files."""


def _user(text, evidence=None):
    return {"role": "user", "content": text} | ({} if evidence is None else {"has_answer": evidence})


def _assistant(text, evidence=None):
    return _user(text, evidence) | {"role": "assistant"}


def _item(question_id, kind, question, answer, *sessions):
    ids, dates, turns = zip(*sessions, strict=True)
    return {
        "question_id": question_id,
        "question_type": kind,
        "question": question,
        "answer": answer,
        "question_date": "2023/05/30 (Tue) 10:00",
        "haystack_session_ids": ids,
        "haystack_dates": dates,
        "haystack_sessions": turns,
        "answer_session_ids": [each for each in ids if each.startswith("answer_")],
    }


_FILLER = [_user('Tell me about lichens, naïvely: "]},{" 🦙'), _assistant("They grow slowly.")]
_EARLY = ("sharegpt_1", "2023/05/01 (Mon) 09:00", _FILLER)
LONGMEMEVAL = [
    _item(
        "0a1b2c3d",
        "multi-session",
        "How many kayaks do I own?",
        3,
        # Out of order, later than the question, and with an id that is used twice.
        ("answer_b", "2023/05/30 (Tue) 23:17", [_user("Now I own 3 kayaks.", True), _assistant("Nice.", False)]),
        _EARLY,
        ("answer_a", "2023/05/02 (Tue) 09:00", [_user("Rainy today.", False), _user("I own two kayaks.", True)]),
        ("sharegpt_1", "2023/05/03 (Wed) 09:00", _FILLER),
    ),
    _item(
        "gpt4_4e5f",
        "knowledge-update",
        "Where is the ferry moored?",
        "Tobermory",
        ("u_1", "2023/05/01 (Mon) 08:00", [_assistant("Hello."), _assistant("Anyone?"), _user(" "), _assistant("")]),
        ("answer_c", "2023/05/04 (Thu) 09:00", [_user("The ferry is moored at Tobermory \ud83d", True)]),
    ),
    _item(
        "77aa88bb",
        "single-session-assistant",
        "Which knot did you recommend?",
        "A bowline",
        _EARLY,
        ("answer_d", "2023/05/05 (Fri) 09:00", [_user("Which knot?", False), _assistant("Use a bowline.", True)]),
    ),
    _item("99cc00dd_abs", "single-session-user", "Name my hamster?", "You never mentioned one.", _EARLY),
    _item(
        "55ee66ff",
        "single-session-preference",
        "Suggest dinner?",
        "The user would prefer something vegan.",
        _EARLY,
        ("answer_e", "2023/05/06 (Sat) 09:00", [_user("I went vegan.", True)]),
    ),
]


def _said(speaker, dia_id, text, **more):
    return {"speaker": speaker, "dia_id": dia_id, "text": text, **more}


_CONVERSATION = {
    "speaker_a": "Ines",
    "speaker_b": "Tam",
    "session_10_date_time": "9:00 am on 2 June, 2023",
    "session_10": [_said("Tam", "D10:1", "I opened my pottery in 2019.")],
    "session_10_summary": "A SUMMARY that gives answers away.",
    "session_2_date_time": "1:56 pm on 8 May, 2023",
    "session_2": [
        _said("Ines", "D2:1", "Look!", blip_caption="a red canoe", img_url=["x"], query="canoe"),
        _said("Tam", "D2:2", "My pottery sells mugs."),
    ],
    "session_11_date_time": "9:00 am on 3 June, 2023",
}
_QUESTIONS = [
    {"question": "What does the pottery sell?", "answer": "mugs, bowls", "evidence": ["D2:2; D10:01"], "category": 1},
    {"question": "When was the pottery opened?", "answer": 2019, "evidence": ["D:10:1", "D", "D9:9"], "category": 2},
    {"question": "Would Ines like rivers?", "answer": "Yes; she has a canoe", "evidence": [], "category": 3},
    {"question": "Which canoe?", "answer": "a red one", "evidence": ["D2:1"], "category": 4},
    {"question": "Whose zeppelin?", "adversarial_answer": "Tam's", "evidence": ["D2:2"], "category": 5},
]
_ODD_QUESTIONS = [
    _QUESTIONS[3],
    {"question": "Which canoe?", "adversarial_answer": "a red one", "evidence": ["D2:1"], "category": 5},
    {
        "question": "Does Ines sell mugs?",
        "answer": "No",
        "adversarial_answer": "Yes",
        "evidence": ["D2:2"],
        "category": 5,
    },
]
LOCOMO = [
    {"sample_id": "conv-1", "conversation": _CONVERSATION, "qa": _QUESTIONS},
    {"sample_id": "conv-2", **_CONVERSATION, "qa": _QUESTIONS + _ODD_QUESTIONS},
]
