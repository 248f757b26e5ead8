"""`omh draft`: writes a mapping file from what a server shows and does."""
