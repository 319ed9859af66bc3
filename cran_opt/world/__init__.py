"""What happens whatever a policy does: channels, supply, traffic and prices. No state."""
