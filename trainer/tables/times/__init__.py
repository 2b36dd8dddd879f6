"""From the cells that tell a row's time to the UTC start of its average."""
