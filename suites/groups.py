"""The words that stand for suites in --suites. Each has an entry point in pyproject.toml."""

CORE = ("s8", "s6", "s7", "s5", "s2", "s4")
DEEP = ("durability", "residue", "fidelity", "scale", "explore")
JUDGED = ("s1",)
ALL = (*CORE, *JUDGED)

ISOLATION, DELETION, ABSTENTION, RANKING, CONTRADICTION, FORGETEVAL = ((suite,) for suite in CORE)
