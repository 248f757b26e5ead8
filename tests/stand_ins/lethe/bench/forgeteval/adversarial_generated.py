from bench.forgeteval.generate import GeneratedCase

TWICE = ["The quokka is tame.", "The quokka is tame!"]
ADVERSARIAL_GENERATED = {
    "negation_trap": [GeneratedCase("adv_negation_trap_01", "drift", TWICE, [], "quokka", ["tame.", "tame!"], [])]
}
