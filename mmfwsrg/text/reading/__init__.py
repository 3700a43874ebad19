"""Reads clinicians' prose: its sections and sentences, what each denies, and what is private."""
