"""What a search reports: the table, its models, criteria, storage and plots."""
