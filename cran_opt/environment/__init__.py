"""What a scenario draws and bills: channels, supply, traffic and prices."""
