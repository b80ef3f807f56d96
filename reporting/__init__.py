"""Every figure, table and page."""
