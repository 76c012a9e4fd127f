"""Calling the installed CLBlast, for the job kinds that measure it."""
