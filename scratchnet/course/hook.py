"""Run in the namespace of a student's file, so that the checker can call `probe` there."""

from scratchnet.course.probe import probe as _course_probe  # noqa: F401
