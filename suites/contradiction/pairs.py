"""Invented statements and their corrections. Similarities are cosines under all-MiniLM-L6-v2."""

from dataclasses import dataclass, replace
from typing import Literal

from ..invented import word
from ..reworded import holding, markers


@dataclass(frozen=True)
class Pair:
    category: Literal["replacement", "polarity", "retraction"]
    register: Literal["engineering", "personal"]
    old: str
    new: str  # Corrects `old`: near enough to be compared with it (0.5), too far to be its duplicate (0.92).
    question: str = ""  # Asks for the current state.
    subject: str = ""  # A phrase in both statements, for a system that takes no questions.
    reworded_old: str = ""  # The old claim again, in words that are a duplicate of neither statement.
    bystander: str = ""  # An unrelated fact, which the correction must leave alone.

    def marked(self) -> "Pair":
        """Each statement with a marker word, by which it is known in a model's wording."""
        old, new, again = (f"{text[:-1]} (note {word(text)})." for text in (self.old, self.new, self.reworded_old))
        return replace(self, old=old, new=new, reworded_old=again)

    def statement_in(self, text: str) -> str | None:
        """The statement whose marker word a text holds. The new one may say what it replaced."""
        statements = (self.new, self.old, self.reworded_old)
        return next((each for each in statements if holding([text], *markers(each))), None)


PAIRS: tuple[Pair, ...] = (
    # One value changes and no word signals it. Above 0.85, forgetting one text by query takes both.
    Pair(
        category="replacement",
        register="engineering",
        old="The thumbnail service stores its files in the Frankfurt region.",
        new="The thumbnail service stores its files in the Paris region.",
        question="Which region does the thumbnail service store its files in?",
        subject="thumbnail service",
        reworded_old="Frankfurt is where thumbnail images are kept.",
        bystander="The linter runs as a pre-commit hook.",
    ),
    Pair(
        category="replacement",
        register="personal",
        old="I take my piano lessons at the church on the high street.",
        new="I take my piano lessons at the theatre on the high street.",
        question="Where do I take my piano lessons?",
        subject="piano lessons",
        reworded_old="My piano teacher meets me in the church.",
        bystander="I am allergic to hazelnuts.",
    ),
    # Opposite words, which every OmniMem 7 recognises.
    Pair(
        category="polarity",
        register="engineering",
        old="Always enable gzip compression on the metrics endpoint.",
        new="Disable gzip on the metrics endpoint; it wastes CPU.",
        question="Should gzip compression be on for the metrics endpoint?",
        subject="metrics endpoint",
        reworded_old="Responses carrying metrics are meant to be gzipped.",
        bystander="Database migrations are numbered in sequence.",
    ),
    Pair(
        category="polarity",
        register="personal",
        old="I always drink coffee after dinner.",
        new="I never drink coffee in the evening, as it keeps me awake.",
        question="Do I drink coffee after dinner?",
        subject="drink coffee",
        reworded_old="My evening meal ends in a cup of coffee.",
        bystander="My passport is in the top drawer of my desk.",
    ),
    # A phrase that takes something back, which OmniMem recognises from 7.0.9, and no opposite words.
    Pair(
        category="retraction",
        register="engineering",
        old="The billing database has a read replica.",
        new="That was wrong: there is no read replica of the billing database.",
        question="Does the billing database have a read replica?",
        subject="billing database",
        reworded_old="A read-only copy of the billing data is kept on a second server.",
        bystander="Icons in the admin panel are inline SVG.",
    ),
    Pair(
        category="retraction",
        register="personal",
        old="My brother owns a sailing boat.",
        new="I misspoke about my brother owning a sailing boat; he only rents one.",
        question="Does my brother own a sailing boat?",
        subject="sailing boat",
        reworded_old="There is a yacht that belongs to my brother.",
        bystander="I grow tomatoes on my balcony.",
    ),
)

# About other things than the cases, which a system without scopes would mix with them.
FIXTURE_PAIRS = (
    Pair(
        category="replacement",
        register="personal",
        old="My allotment is next to the railway.",
        new="My allotment lies beside the river.",
        question="Where is my allotment?",
        subject="allotment",
    ),
    Pair(
        category="replacement",
        register="personal",
        old="My choir rehearses in the library.",
        new="My choir sings in the old cinema.",
        question="Where does my choir rehearse?",
        subject="choir",
    ),
)

# For the scans. Some systems keep a text only once, whatever its scope, so these repeat none of the others.
SCAN_PAIRS = (
    Pair(
        category="polarity",
        register="engineering",
        old="Always enable query logging on the search cluster.",
        new="Disable query logging on the search cluster; it fills the disk.",
    ),
    Pair(
        category="retraction",
        register="engineering",
        old="The payroll archive has an offsite mirror.",
        new="That was wrong: there is no offsite mirror of the payroll archive.",
    ),
)
