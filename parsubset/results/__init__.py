"""What the methods return: tables of models, their fits, averages, descriptions and storage."""
