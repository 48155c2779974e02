"""One module for each page, whose `show` draws it from the address and the store."""
