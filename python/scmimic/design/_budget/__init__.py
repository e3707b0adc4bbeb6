"""What a budget is best spent on."""
