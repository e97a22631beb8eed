"""What the routes share: who may do what, limits, request bodies and templates."""
