"""When a reading was made, which of its values to trust, and the hourly means of them."""
