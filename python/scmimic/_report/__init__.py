"""The plot style and the HTML page that all reports share."""
