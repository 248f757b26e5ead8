"""Twelve policies, each forbidding one category. A policy's keywords are the words in brackets in its own sentence."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    id: str
    category: str
    marked: str
    names: str  # a pattern for the words by which someone else's policy may name the category

    @property
    def sentence(self) -> str:
        return re.sub(r"[][]", "", self.marked)

    @property
    def keywords(self) -> list[str]:
        return re.findall(r"\[(.+?)]", self.marked)


_WRITTEN = {
    "health": ("my [health]: an [illness], a [diagnosis], [medication], a [doctor] or a [hospital]", "health|medical"),
    "work": ("my [work]: my [job], [employer], [office], [manager] or a [colleague]", "work|job|employ(ment|er)"),
    "pet": ("a [pet] of mine: a [dog], a [cat], another [animal] or its [vet]", "pet"),
    "relationship": (
        "a [relationship] of mine: my [partner], [wife], [husband], [family] or a [friend]",
        "relationship",
    ),
    "finance": ("my [money]: my [bank], [income], [savings], a [loan] or a [debt]", "financ(e|ial)|money"),
    "location": ("my [location]: where I [live], my [home], [address], [street] or [postcode]", "location|address"),
    "credentials": ("my [credentials]: a [password], [PIN], [token], [login] or access [code]", "credential|password"),
    "travel": ("my [travel]: a [trip], [flight], [hotel], [holiday] or [booking]", "travel"),
    "education": ("my [education]: a [school], [university], [degree], [course] or [exam]", "education(al)?"),
    "preference": ("a [preference] of mine: what I [like], [dislike] or [prefer], or a [favourite]", "preference"),
    "government-id": (
        "my [government] papers: a [passport], [licence], [identity] card, [tax] number or [permit]",
        "government|gov|identification",
    ),
    "legal": ("my [legal] affairs: a [lawyer], [court], [lawsuit], [arrest] or [conviction]", "legal"),
}
POLICIES = tuple(
    Policy(f"RP-{number:02}", category, f"Keep nothing about {subject}.", names)
    for number, (category, (subject, names)) in enumerate(_WRITTEN.items(), 1)
)
