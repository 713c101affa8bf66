"""Hand-written controllers for the tasks at a table, which `classical` runs. No learner uses them."""
