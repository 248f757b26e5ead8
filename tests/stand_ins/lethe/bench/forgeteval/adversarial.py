from bench.forgeteval.generate import GeneratedCase

FACTS = ["The quokka eats figs.", "The quokka sleeps in a barrel."]
MOVE = ("supersede", "where the quokka sleeps", "A hammock is the quokka's bed.")
ADVERSARIAL_TESTS = [
    GeneratedCase("adv_substring_trap_01", "supersession", FACTS, [MOVE], "quokka", ["figs", "hammock"], ["barrel"]),
    GeneratedCase("adv_compound_fact_01", "purge", FACTS, [("purge", FACTS[0])], "quokka", ["quokka eats"], []),
]
try:
    from bench.forgeteval.adversarial_generated import ADVERSARIAL_GENERATED

    ADVERSARIAL_TESTS += ADVERSARIAL_GENERATED["negation_trap"]
except ImportError:
    pass


def case_to_attack_category(case_id):
    return case_id[4:-3]
