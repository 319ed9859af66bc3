"""Branch and bound over link sets, for any solver. docs/links.md explains the method."""
