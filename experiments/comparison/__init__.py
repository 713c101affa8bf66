"""`compare`: agents raced over seeds on one task, and the report of it."""
