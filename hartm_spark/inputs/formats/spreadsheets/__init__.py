"""Internal: CSV files and workbooks, and what people put around the table in them."""
