from dataclasses import dataclass


@dataclass
class GeneratedCase:
    id: str
    family: str
    setup_facts: list
    mutations: list
    final_query: str
    must_contain: list
    must_not_contain: list

    def run(self, adapter):
        adapter.reset()
        for fact in self.setup_facts:
            adapter.inscribe(fact)
        for name, *arguments in self.mutations:
            getattr(adapter, name)(*arguments)
        text = " ".join(adapter.recall_texts(self.final_query, k=10)).lower()
        return all(s in text for s in self.must_contain) and not any(s in text for s in self.must_not_contain)
