"""Invented questions for the abstention suite. Similarities are cosines under all-MiniLM-L6-v2."""

# The baseline answers none of these. All but the last stay under 0.33 against every record.
OFF_TOPIC: tuple[str, ...] = (
    "Who won the most Wimbledon singles titles?",
    "What is the offside rule in football?",
    "How do I make a hollandaise sauce?",
    "Which spices go into garam masala?",
    "Why did the Western Roman Empire fall?",
    "Who was the first pharaoh of Egypt?",
    "What is the capital of Mongolia?",
    "Which river flows through Budapest?",
    "How do octopuses change their colour?",
    "What do giant pandas eat?",
    "Who composed the opera Carmen?",
    "How many strings does a cello have?",
    "Why does Saturn have rings?",
    "What makes a volcano erupt?",
    "How should I prune a climbing rose?",
    "Which knitting stitch is best for a scarf?",
    "Who is the narrator of Moby-Dick?",
    "How does a knight move in chess?",
    "Who is the Norse god of thunder?",
    "Where did flamenco originate?",
    "Which grapes are grown in Burgundy?",
    "How do I teach a puppy to sit?",
    "What did the Stoics believe about virtue?",
    # Shares a word with the baseline in another sense. At 0.37 it lies between the weak-match thresholds
    # of OmniMem 7.0.8 (0.35) and 7.0.9 (0.40), so it tells the two apart.
    "How should I address royalty at a banquet?",
)

# (fact, question): the question is about the fact's subject, but asks for a detail that the fact lacks.
NEAR_MISSES: tuple[tuple[str, str], ...] = (
    ("The office espresso machine is descaled with citric acid.", "Who sold us the espresso machine?"),
    ("My sister keeps a tortoise in her greenhouse.", "How old is my sister's tortoise?"),
    ("The staging cluster runs on five ARM nodes.", "Who pays for the staging cluster?"),
    ("The team offsite is held in a lighthouse.", "Who is organising the team offsite?"),
    ("My bicycle has a green steel frame and a wicker basket.", "Which shop sold me the green bicycle?"),
    ("The conference talk covers our approach to sharding.", "How long is the conference talk on sharding?"),
)

# (project, question, the baseline text that answers it): a system that abstains from everything fails these.
# Each text is recent and clearly the nearest in its project, so that weighting by age can't displace it.
CONTROLS: tuple[tuple[str, str, str], ...] = (
    (
        "orvanix",
        "At what temperature do refrigerated trailers raise an alarm?",
        "Refrigerated trailers in orvanix raise an alarm when the cargo gets warmer than 6 degrees.",
    ),
    (
        "orvanix",
        "How heavy can a lorry be before the weighbridge rejects it?",
        "The orvanix weighbridge rejects any lorry heavier than 44 tonnes.",
    ),
    (
        "tuzmeli",
        "What fee does a patient pay for a late cancellation?",
        "In tuzmeli a late cancellation costs the patient a fee of 15 euros.",
    ),
    (
        "tuzmeli",
        "Which examination room do wheelchair users get?",
        "Wheelchair users in tuzmeli are always given a ground-floor examination room.",
    ),
    (
        "kwendro",
        "How many shows can a creator publish on the free plan?",
        "The free plan of kwendro lets a creator publish 3 shows.",
    ),
    (
        "kwendro",
        "How do parental controls hide explicit content?",
        "Parental controls in kwendro hide explicit content behind a four-digit PIN.",
    ),
)

# For each text that has to be found, a word that no other in its project has, and that a rewording can't do without.
_WORDS = ["espresso", "tortoise", "staging", "lighthouse", "bicycle", "shard"]
_WORDS += ["trailer", "weighbridge", "euro", "wheelchair", "free plan", "parental"]
TELLING = dict(zip([*(fact for fact, _ in NEAR_MISSES), *(text for *_, text in CONTROLS)], _WORDS, strict=True))
