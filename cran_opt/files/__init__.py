"""Bytes on disk: users' text, cases and channels, and our own folders."""
