"""The toy OmniMem with its ranking upside down, which breaks the smoke suite's gate."""

from . import toy_omnimem

if __name__ == "__main__":
    ranked = toy_omnimem.Toy.recall
    toy_omnimem.Toy.recall = lambda self, **arguments: ranked(self, **arguments)[::-1]
    toy_omnimem.main()
