"""Users' policies, rewards and solvers as objects: loaded, compared and sent to workers."""
