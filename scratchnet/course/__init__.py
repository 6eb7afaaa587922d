"""The exercise workspace, and grading a class."""
