"""Systems that a mapping file describes: how a server is installed, started, called and read."""
