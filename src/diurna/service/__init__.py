"""The service that collects a study. Only `app`, `server`, `routes/` and `web/` import the web framework."""
