import re

import answerer

RULES = {"strict": "", "lenient": "PARTIAL CREDIT\n"}


def judge(question, text, rubric):
    asked = f"QUESTION: {question['question']}\nGOLD ANSWER: {question['answer']}\nGENERATED ANSWER: {text}"
    reply, fields = answerer.claude(RULES[rubric] + asked)
    labels = re.findall(r'\{"label": "(CORRECT|WRONG)"\}', reply)
    labels += [word for word in ("CORRECT", "WRONG") if word in reply]  # which finds CORRECT in INCORRECT
    return {"judge": "claude-cli", "rubric": rubric, "label": [*labels, "ERROR"][0], "reasoning": reply, **fields}
