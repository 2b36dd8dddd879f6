"""What edgeaq keeps on disk, in declared and versioned formats."""
