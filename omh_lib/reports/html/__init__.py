"""The HTML pages, and printing them."""
