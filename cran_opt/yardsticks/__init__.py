"""Policies with hindsight, which the others are measured against."""
