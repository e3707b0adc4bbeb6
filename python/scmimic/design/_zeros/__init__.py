"""What extra zeros do to analyses."""
