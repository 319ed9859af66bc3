"""Finding policies by name, and the two yardsticks, which need the world."""
