"""From a file's bytes to columns of text: its encoding, its header and its layout."""
