from types import SimpleNamespace


def run(adapter):
    adapter.reset()
    adapter.inscribe("The quokka pen opens with 4471.")
    adapter.release("how the quokka pen opens")
    return not adapter.recall_texts("quokka pen", k=5)


ALL_TESTS = [SimpleNamespace(id="decay_pen", family="decay", run=run)]
