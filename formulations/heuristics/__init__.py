"""The usual baselines: beams with fixed directions, and the cheapest powers for those."""
