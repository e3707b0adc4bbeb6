"""The power to find differentially expressed genes."""
